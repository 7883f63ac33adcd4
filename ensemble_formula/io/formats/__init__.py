"""One module for each kind of file. Each has `open_source(path, extension, reading)`."""
