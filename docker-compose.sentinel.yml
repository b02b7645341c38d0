# The demo stack with a replica and three Sentinels:
#
#   docker compose -f docker-compose.yml -f docker-compose.sentinel.yml up
#
# Then `docker compose pause redis` causes a failover, and `docker compose unpause redis` brings
# the old primary back as a replica.
#
# The primary is named by its address. A stopped container's name leaves Docker's DNS, and a
# Sentinel that waits on DNS stalls just when it is needed. But a container may get another address
# at each start, so a Sentinel that starts looks for the primary again, and keeps only its own id.

x-sentinel: &sentinel
  image: redis:8
  user: redis
  entrypoint: [sh, -ec]
  command:
    - |
      find_primary() {
        # The replica comes first: if it is a primary, the Sentinels have made it one.
        for name in redis-replica redis; do
          primary=$$(getent ahostsv4 $$name | head -n 1 | cut -d ' ' -f 1)
          test -n "$$primary" || continue
          timeout 2 redis-cli -h $$primary -p 6379 role | grep -qx master && return
        done
        return 1
      }
      until find_primary; do sleep 1; done
      # With a new id, the others would count this Sentinel twice.
      id=$$(grep -s '^sentinel myid' sentinel.conf || true)
      cat > sentinel.conf <<END
      $$id
      sentinel monitor breakwater $$primary 6379 2
      sentinel down-after-milliseconds breakwater 2000
      sentinel failover-timeout breakwater 10000
      END
      exec redis-server sentinel.conf --sentinel
  healthcheck:
    test: [CMD-SHELL, redis-cli -p 26379 sentinel ckquorum breakwater | grep -q ^OK]
    interval: 2s
    retries: 30
  depends_on:
    redis-replica:
      condition: service_healthy

x-instance: &instance
  environment:
    REDIS_URL: ''
    REDIS_SENTINELS: sentinel-1:26379,sentinel-2:26379,sentinel-3:26379
    REDIS_SENTINEL_NAME: breakwater
  depends_on:
    sentinel-1:
      condition: service_healthy
    sentinel-2:
      condition: service_healthy
    sentinel-3:
      condition: service_healthy

services:
  redis-replica:
    image: redis:8
    entrypoint: [sh, -ec]
    command:
      # Through the image's own entry point, which loads the same modules as on the primary.
      - >-
        exec docker-entrypoint.sh redis-server --save '' --maxmemory 256mb
        --maxmemory-policy allkeys-lru
        --replicaof $$(getent ahostsv4 redis | head -n 1 | cut -d ' ' -f 1) 6379
    healthcheck:
      test: [CMD-SHELL, "redis-cli info replication | grep -qE 'role:master|master_link_status:up'"]
      interval: 2s
      retries: 30
    depends_on:
      redis:
        condition: service_healthy

  sentinel-1: *sentinel
  sentinel-2: *sentinel
  sentinel-3: *sentinel

  api-1: *instance
  api-2: *instance
