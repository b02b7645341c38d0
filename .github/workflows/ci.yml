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
    timeout-minutes: 60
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
      # The checkout belongs to another user than the container's, and git would refuse to read it.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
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
      - run: npm test -- --verbose bloom
        env:
          TEST_BLOOM_MODULE: /usr/local/lib/redis/modules/redisbloom.so
