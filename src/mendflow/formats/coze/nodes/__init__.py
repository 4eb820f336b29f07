"""A converter for each type of node. It adds the node's steps, and says how to read its outputs."""
