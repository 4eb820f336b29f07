"""How well goals become workflows: on generated libraries, and on public sets of real goals."""
