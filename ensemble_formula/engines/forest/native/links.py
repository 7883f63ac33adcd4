"""How a split is packed. The kernels compile these in, so they live among the kernels' sources."""

# A link, from its lowest bit: left child splits, right child splits, missing values go right;
# then the variable; then the number of the first of its children that splits.
FLAG_BITS = 3
MISSING_RIGHT = 4

# Rows of at most this many variables are worth fetching whole.
NARROW = 64
