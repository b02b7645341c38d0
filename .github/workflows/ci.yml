name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: Every check, on MySQL 8.4, Redis 8 and Node ${{ matrix.node }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    # Debian, whose Chromium is a package where Ubuntu's is a snap.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  mariadb:
    name: The tests on MariaDB 10.11 and Redis 7.0
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: docker compose run --rm test

  compose:
    name: A GET and a PUT on ${{ matrix.files }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        files: [docker-compose.yml, 'docker-compose.yml:docker-compose.sentinel.yml']
    env:
      COMPOSE_FILE: ${{ matrix.files }}
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --wait
      - run: docker/smoke-test.sh
      - if: failure()
        run: docker compose logs

  redis-bloom:
    name: The filter on Redis 8's BF.*
    runs-on: ubuntu-latest
    timeout-minutes: 15
    container:
      image: redis:8
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: apt-get update && apt-get install --yes --no-install-recommends mariadb-server
      - name: Make the tests' own Redis servers load the Bloom module
        run: |
          mkdir /opt/bloom
          cat > /opt/bloom/redis-server <<'END'
          #!/bin/sh
          exec /usr/local/bin/redis-server "$@" --loadmodule /usr/local/lib/redis/modules/redisbloom.so
          END
          chmod +x /opt/bloom/redis-server
          echo /opt/bloom >> "$GITHUB_PATH"
      - name: Check that they do, since the suite skips BF.* where it is missing
        run: |
          redis-server --bind 127.0.0.1 --daemonize yes
          timeout 20 sh -c 'until redis-cli BF.RESERVE probe 0.01 10 | grep -q OK; do sleep 1; done'
          redis-cli shutdown nosave
      - run: npm test -- --verbose bloom penetration filter
