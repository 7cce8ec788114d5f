"""Download, verify and read the data into one `Graph` type and one `Episode` type."""

from vlnlib.datasets.catalogue import DATASETS, derived_dataset, load_dataset
from vlnlib.datasets.directions import street_directions, turn
from vlnlib.datasets.folds import split_of_fold
from vlnlib.datasets.houses import ROOM_WIDTH
from vlnlib.datasets.mirror import GAP, ends, in_english, swap_sides, with_mirror_image
from vlnlib.datasets.parsing import (
    as_heading,
    as_id,
    as_nodes,
    as_text,
    full_id,
    parse_each,
    read_records,
)
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.types import (
    NO_EXIT,
    SPLITS,
    Dataset,
    Episode,
    Floats,
    Graph,
    Ints,
    Photograph,
    Place,
    Setting,
    bearing,
    has_goals,
)
from vlnlib.datasets.words import split_words, word_key

__all__ = [
    "DATASETS", "GAP", "NO_EXIT", "ROOM_WIDTH", "SECTORS", "SPLITS", "Dataset",
    "Episode", "Floats", "Graph", "Ints", "Photograph", "Place", "Setting", "as_heading", "as_id",
    "as_nodes", "as_text", "bearing", "derived_dataset", "ends", "full_id", "has_goals",
    "in_english", "load_dataset", "parse_each", "read_records", "split_of_fold", "split_words",
    "street_directions", "swap_sides", "turn", "with_mirror_image", "word_key",
]  # fmt: skip
