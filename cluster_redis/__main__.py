"""`python -m cluster_redis`."""

from cluster_redis.main import main

main()
