apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml]
images:
  - {name: dupstream, newName: dupstream, newTag: 0.1.0}  # where you pushed it
configMapGenerator:
  - name: dupstream
    literals:
      - DUPSTREAM_BROKERS=kafka:9092
      - DUPSTREAM_TOPIC=records
      - DUPSTREAM_EVENTS_TOPIC=duplicates
      - DUPSTREAM_HTTP_HOST=0.0.0.0
