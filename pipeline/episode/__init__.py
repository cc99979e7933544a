"""Playing one episode: the loop, and the client through which every model call goes."""
