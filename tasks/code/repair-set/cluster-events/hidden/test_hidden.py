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


def test_a_large_node():
    assert free_memory(Cluster([joined("b", "1Ti"), started("db", "b", "4Gi")])) == {"b": 1020 * 1024}


def test_a_large_pod():
    assert free_memory(Cluster([joined("b", "2048Gi"), started("db", "b", "1Ti")])) == {"b": 1024**2}


def test_a_stopped_pod_frees_its_memory():
    events = [joined("a", "1Gi"), started("web", "a", "1Gi"), {"type": "stopped", "pod": "web"}]
    assert free_memory(Cluster(events)) == {"a": 1024}


def test_other_events_are_skipped():
    assert free_memory(Cluster([{"type": "heartbeat"}, joined("a", "8Mi")])) == {"a": 8}
