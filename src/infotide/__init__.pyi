from infotide._config import show_config as show_config
from infotide.analysis import analyze as analyze
from infotide.analysis import analyze_anndata as analyze_anndata
from infotide.cluster import KLSOM as KLSOM
from infotide.data import read_table as read_table
from infotide.divergence import kl_divergence as kl_divergence
from infotide.divergence import nearest_profiles as nearest_profiles
from infotide.divergence import pairwise_divergence as pairwise_divergence
from infotide.information import entropy_variation as entropy_variation
from infotide.information import mutual_info as mutual_info
from infotide.information import mutual_info_scores as mutual_info_scores
from infotide.information import mutual_info_test as mutual_info_test
from infotide.information import pairwise_mutual_info as pairwise_mutual_info
from infotide.information import quadtree_boxes as quadtree_boxes
from infotide.network import MINetwork as MINetwork
from infotide.temporal import TemporalMI as TemporalMI
from infotide.temporal import TemporalPatterns as TemporalPatterns

__version__: str
