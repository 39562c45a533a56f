"""The online models as scikit-learn estimators, which also end a River pipeline."""

from shoal.models.denstream import DenStream
from shoal.models.kmeans import OnlineKMeans

__all__ = ["DenStream", "OnlineKMeans"]
