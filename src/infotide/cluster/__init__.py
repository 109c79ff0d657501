"""Clustering genes by the shape of their profiles, and judging the clusters."""

from infotide.cluster._confidence import (
    ReplicateAgreement,
    assign_genes,
    cluster_stability,
    replicate_agreement,
)
from infotide.cluster._enrichment import enrichment
from infotide.cluster._partition import Partition, merge_clusters, split_cluster
from infotide.cluster._scan import KScan, scan_k
from infotide.cluster._validity import (
    PartitionTest,
    compare_partitions,
    davies_bouldin,
    pearson_linkage,
    silhouette,
    topographic_error,
)
from infotide.cluster.som import KLSOM

__all__ = [
    "KLSOM",
    "KScan",
    "Partition",
    "PartitionTest",
    "ReplicateAgreement",
    "assign_genes",
    "cluster_stability",
    "compare_partitions",
    "davies_bouldin",
    "enrichment",
    "merge_clusters",
    "pearson_linkage",
    "replicate_agreement",
    "scan_k",
    "silhouette",
    "split_cluster",
    "topographic_error",
]
