"""The batch methods, a file or folder each. A method is registered by listing it in `METHODS`."""

from offline.algorithm import Algorithm
from offline.methods.centres.fuzzy_cmeans import FuzzyCMeans
from offline.methods.centres.gaussian_mixture import GaussianMixture
from offline.methods.centres.kmeans import KMeans
from offline.methods.centres.kmedoids import KMedoids
from offline.methods.centres.max_min import MaxMin
from offline.methods.density.dbscan import Dbscan
from offline.methods.density.denstream import DenStream
from offline.methods.density.hdbscan import Hdbscan
from offline.methods.density.optics import Optics
from offline.methods.given import Given
from offline.methods.graphs.chain_map import ChainMap
from offline.methods.graphs.cliques import Cliques
from offline.methods.graphs.components import Components
from offline.methods.graphs.star import Star
from offline.methods.hierarchies.agglomerative import Agglomerative
from offline.methods.hierarchies.birch import Birch
from offline.methods.hierarchies.bisecting_kmeans import BisectingKMeans
from offline.methods.hierarchies.chameleon.method import Chameleon
from offline.methods.hierarchies.cobweb.method import Cobweb
from offline.methods.hierarchies.cure import Cure
from offline.methods.hierarchies.diana import Diana
from offline.methods.hierarchies.monothetic import Monothetic
from offline.methods.hierarchies.tree import Tree

METHODS: list[type[Algorithm]] = [
    KMeans,
    KMedoids,
    FuzzyCMeans,
    GaussianMixture,
    ChainMap,
    MaxMin,
    Agglomerative,
    BisectingKMeans,
    Diana,
    Monothetic,
    Birch,
    Cure,
    Chameleon,
    Cobweb,
    Tree,
    Dbscan,
    Optics,
    Hdbscan,
    Components,
    Star,
    Cliques,
    DenStream,
    Given,
]
