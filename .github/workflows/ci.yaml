name: CI

on:
  push: {branches: [main]}
  pull_request:

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Check that Docker answers, so that Kafka and Redis come from testcontainers
        run: docker info
      - run: scripts/test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env: {DUPSTREAM_HTTP_TOKEN: "${{ github.run_id }}"}
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f deploy/Dockerfile -t dupstream .
      - name: Find the sample's duplicates without compiling
        run: |
          docker run --rm -i dupstream run - < examples/customers.csv 2> summary.txt
          grep "24 records in 18 entities" summary.txt
          if grep compiling summary.txt; then exit 1; fi
      - name: Start the stack, and see the demo's records arrive
        run: |
          docker compose -f deploy/compose.yaml up --build --wait
          sleep 20
          curl -fsS -H "Authorization: Bearer $DUPSTREAM_HTTP_TOKEN" localhost:6066/metrics > metrics.txt
          grep "^dupstream_stored_records [1-9]" metrics.txt
      - if: failure()
        run: docker compose -f deploy/compose.yaml logs
