# The demo stack: two instances, on http://127.0.0.1:3000 and :3001.
#
#   docker compose up                 the key is demo-key-for-local-use
#   API_KEYS=KEY docker compose up    with a key of your own, of 16 characters or more
#   docker compose run --rm test         the tests

x-breakwater: &breakwater
  build:
    context: .
    target: service
  init: true
  environment:
    DATABASE_URL: mysql://breakwater:breakwater@mysql:3306/breakwater
    REDIS_URL: redis://redis:6379
    API_KEYS: ${API_KEYS:-demo-key-for-local-use}
    BINLOG: 'on'

x-instance: &instance
  <<: *breakwater
  restart: on-failure
  depends_on:
    seed:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  mysql:
    image: mysql:8.4
    command: --binlog-expire-logs-seconds=86400
    environment:
      MYSQL_DATABASE: breakwater
      MYSQL_USER: breakwater
      MYSQL_PASSWORD: breakwater
      MYSQL_RANDOM_ROOT_PASSWORD: 'yes'
    volumes:
      - mysql:/var/lib/mysql
      - ./docker/grants.sql:/docker-entrypoint-initdb.d/grants.sql:ro,z
    healthcheck:
      # By TCP, since the temporary server that sets up a new volume listens only on a socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      retries: 90

  redis:
    image: redis:8
    command: redis-server --save '' --maxmemory 256mb --maxmemory-policy allkeys-lru
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *breakwater
    command: migrate
    healthcheck:
      disable: true
    depends_on:
      mysql:
        condition: service_healthy

  seed:
    <<: *breakwater
    command: seed --count 25000
    healthcheck:
      disable: true
    depends_on:
      migrate:
        condition: service_completed_successfully

  api-1:
    <<: *instance
    ports: ['127.0.0.1:3000:3000']

  api-2:
    <<: *instance
    ports: ['127.0.0.1:3001:3000']

  test:
    profiles: [test]
    build:
      context: .
      target: test
    init: true

volumes:
  mysql:
