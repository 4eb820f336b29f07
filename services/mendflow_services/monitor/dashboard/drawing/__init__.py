"""The geometry of pictures. Templates turn it into SVG, so that every label is escaped."""
