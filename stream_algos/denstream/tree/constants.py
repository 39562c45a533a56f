"""The tree's fitted numbers. docs/method.md says how they were fitted, and what each is worth."""

from typing import NamedTuple


class Constants(NamedTuple):
    """Kernels take these as an argument, so that a benchmark can switch any term off."""

    # The graph and the dip
    ridge: float = 1.0
    """Whitening adds this many times the mean variance in every direction, which softens it."""
    edge_sum: float = 2.9
    """A node's edges sum to edge_sum + ln(dimension) / 2, which sets the width of its kernel."""
    slab: float = 0.12
    """The width of the dip's kernel along the line between two means, as a share of that line."""

    # The evidence for a split is the log odds of a logistic model. These are its weights.
    threshold: float = 4.7
    """Subtracted, so that evidence above 0 means two clusters."""
    dip: float = 0.9
    """For each standard error of the dip between the whole groups."""
    local_dip: float = 0.3
    """For each of the deepest dip, among patches of any size about the place where they touch."""
    valley: float = 0.7
    """For each of the fall in density from the sparser group to that place."""
    bottleneck: float = 1.1
    """For each unit of -ln(the edges between the groups / all edges of the lighter)."""
    sparser: float = 1.6
    """For each unit of ln(density) by which the lighter is sparser, since that hides a valley."""
    band: float = 4.4
    """Against, for each unit of ln(elongation): any chance hole cuts a band or a curve."""
    small: float = 1.15
    """Against, for each unit of ln(all mass / twice the lighter's): small pieces are many."""
    imbalance: float = 0.75
    """Against, for each unit of ln(both groups / twice the lighter)."""
    size: float = 1.1
    """Against, for each unit of ln(the lighter's mass / 100), so that a faint dip stays one."""
    first_split: float = 1.0
    """The evidence that some split in the plane needs, for there to be more than one cluster."""

    # The order of merges, and the cut
    say: float = 5.0
    """In the plane, a unit of evidence is worth this many units of silhouette."""
    dense_first: float = 2.0
    """Merges go by affinity * distance ** -(dense_first * authority)."""
    substantial: float = 35.0
    """Under this mass and the root of all mass, a cluster may be a few near copies. It gets only
    that share of its silhouette."""
    margin: float = 0.25
    """A branch leaves the best level only for this much more silhouette."""
    pull: float = 0.07
    """At a border, nearness to a cluster's centre counts for pull * (dimension - 2)."""

    # Noise
    tail: float = 3.2
    """A tail ends this many times as far above the median level as the 85th centile is."""
    slack: float = 0.3
    """And this much further."""
    background: float = 2.2
    """The standard errors by which sparse points must be too many for a tail."""

    # What was so at the last refresh
    hold: float = 2.0
    """Evidence for keeping two clusters apart, and in an old stream for keeping one whole."""
    old_border: float = 0.4
    """The factor on the affinity of groups from two clusters, where evidence has no say."""
    motion: float = 1.5
    """A cluster's past fades this many more times for each radius that the cluster moves."""


CONSTANTS = Constants()
