"""A sweep's episodes as jobs, and the processes or the cluster that play them."""
