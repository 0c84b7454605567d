"""A real dataset.Graph on loopback: graph.py server|client PORT SEED."""

import sys

import numpy as np
from mindspore.dataset import Graph

mode, port, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
# A client reads features from the server's segment, so its own are never the answer.
random = np.random.default_rng(seed)
graph = Graph(
    np.array([np.arange(50), np.roll(np.arange(50), 1)]),
    node_feat={"f": random.integers(0, 1000, (50, 4), dtype=np.int32)},
    edge_feat={"w": random.integers(0, 1000, (50, 2), dtype=np.int32)},
    working_mode=mode,
    hostname="127.0.0.1",
    port=port,
)
if mode != "server":
    nodes, edges = np.sort(graph.get_all_nodes("0")), np.sort(graph.get_all_edges("0"))
    features = graph.get_node_feature(nodes, ["f"]) + graph.get_edge_feature(edges, ["w"])
    print([feature.tolist() for feature in features], flush=True)
