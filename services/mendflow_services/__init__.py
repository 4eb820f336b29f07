"""The six services and the command line. They decode, call the library and publish."""
