def write_back(d, c, w):
    raise NotImplementedError
