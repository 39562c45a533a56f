"""Examples with known answers, for the library and the server alike. Items count from 1."""

from tests.offline.samples import lower_triangle

DISTANCES = lower_triangle("2 / 6 5 / 10 9 4 / 9 8 5 3")
HEIGHTS = {"single": [2, 3, 4, 5], "complete": [2, 3, 5, 10], "average": [2, 3, 4.5, 47 / 6]}

SIMILARITIES = lower_triangle(".9 / .1 .7 / .65 .6 .4 / .2 .5 .3 .8", 1)
HALVES = {
    "single": [[1, 2, 3], [4, 5]],
    "complete": [[1, 2], [3, 4, 5]],
    "average": [[1, 2, 4, 5], [3]],
}

SEVEN = lower_triangle("10 / 7 7 / 30 23 21 / 29 25 22 7 / 38 34 31 10 11 / 42 36 36 13 17 9")
SEVEN_HALVES = [[1, 2, 3], [4, 5, 6, 7]]

# The groups of two graphs, at a threshold of 0.6.
GRAPH = lower_triangle(".5 / .9 .8 / .4 .4 .7 / .3 .5 .6 .9 / .2 .1 .5 .8 .6", 1)
GRAPH_GROUPS = {
    "cliques": [[1, 3], [2, 3], [3, 4, 5], [4, 5, 6]],
    "star": [[1, 2, 3, 4, 5], [4, 5, 6]],
    "components": [[1, 2, 3, 4, 5, 6]],
}
SPARSE = "0 / 0 0 / 0 0 1 / 0 1 0 0 / 0 0 0 0 1"
SPARSE_GROUPS = [[1], [2, 5, 6], [3, 4]]

# Of samples.LINE.
LINE_PARAMS = {"chain_map": {"threshold": 5}, "max_min": {"fraction": 0.4}}
LINE_GROUPS = [[1, 2, 3], [4, 5], [6, 7]]
LINE_LABELS, LINE_TRUTH = [0, 0, 0, 1, 1, 2, 2], list("aabbbcc")
LINE_INDICES = {
    "cohesion": 4.5,
    "separation": 483.2143,
    "silhouette": 0.85427,
    "dunn": 4,
    "calinski_harabasz": 214.762,
    "davies_bouldin": 0.13617,
    "rand": 17 / 21,
    "adjusted_rand": 0.475,
    "jaccard": 3 / 7,
    "pair_precision": 0.6,
    "pair_recall": 0.6,
    "purity": 8 / 9,
    "weighted_purity": 6 / 7,
    "accuracy": 6 / 7,
    "nmi": 0.74718,
    "noise_share": 0,
}

# Of samples.WEATHER.
DAYS = "ABCDEFGHIJKLMN"
UTILITIES = {"humidity": 0.31633, "outlook": 0.25204}
