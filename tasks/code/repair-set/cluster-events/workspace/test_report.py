from cluster import Cluster
from report import free_memory


def joined(node, memory):
    return {"type": "joined", "node": node, "memory": memory}


def started(pod, node, memory):
    return {"type": "started", "pod": pod, "node": node, "memory": memory}


def test_a_small_node():
    assert free_memory(Cluster([joined("a", "2Gi"), started("web", "a", "512Mi")])) == {"a": 1536}


def test_every_node_is_reported():
    events = [joined("a", "2Gi"), joined("b", "1Ti"), started("db", "b", "4Gi")]
    assert free_memory(Cluster(events)) == {"a": 2048, "b": 1020 * 1024}
