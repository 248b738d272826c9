# The derived breakdown score of DBDC3 (English) on two cores.
extends: quality_cpu
output_dir: runs/dbdc3_quality
