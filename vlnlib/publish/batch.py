"""What the runner and its kernels agree on. Kept apart because nbformat takes seconds to import."""

BATCH = "VLN_BATCH"  # set in the runner's kernels: widgets are static, and outputs carry FILES
FILES = "application/vnd.vlnlib.files+json"  # "csv" and "tex", or "pdf" and "title", in base 64
SHOW_TEXT = "VLN_SHOW_TEXT"  # set there too if the data sets' sentences may be printed
