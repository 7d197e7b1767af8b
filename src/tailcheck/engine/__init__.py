"""The map over pieces, partitions, unique ids and the join, on one machine or on Dask."""
