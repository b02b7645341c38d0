#!/bin/sh
# Against the compose stack: a product read on one instance shows a PUT made on the other.
set -eu
one=${1:-http://127.0.0.1:3000}
other=${2:-http://127.0.0.1:3001}
name="Renamed at $(date +%s)"

curl -fsS "$other/products/1" | grep -q '"id":"1"'
curl -fsS -X PUT "$one/products/1" -o /dev/null \
  -H "Authorization: Bearer ${API_KEYS:-demo-key-for-local-use}" -H 'Content-Type: application/json' \
  -d "{\"sku\":\"BW-00000001\",\"name\":\"$name\",\"price\":\"9.99\"}"
sleep 2 # The staleness bound.
curl -fsS "$other/products/1" | grep -q "$name"
echo 'Both instances serve the write.'
