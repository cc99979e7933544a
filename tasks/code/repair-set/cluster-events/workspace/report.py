def free_memory(cluster):
    """Each node's memory less that of its running pods, in mebibytes."""
    free = dict(cluster.memory)
    for node, used in cluster.pods.values():
        free[node] -= used
    return free
