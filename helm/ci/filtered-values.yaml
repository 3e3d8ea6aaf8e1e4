# Two replicas that serve filtered reads, and share a cache bucket. The Secret `holdfast` holds ADMIN_SECRET,
# LAKE_KEY, LAKE_SECRET, CACHE_KEY, CACHE_SECRET, database and redis.
replicaCount: 2
existingSecrets: [holdfast]
database: { existingSecret: holdfast, key: database }
redis: { existingSecret: holdfast, key: redis }

config:
  # Clients fetch the filtered files from here too.
  publicUrl: https://lake.example.com
  listen: { trustedProxies: [10.42.0.0/24] }
  catalogs:
    - name: lake
      url: http://catalog.iceberg:8181
      storage:
        s3:
          {
            endpoint: "http://minio.storage:9000",
            accessKeyId: "${LAKE_KEY}",
            secretAccessKey: "${LAKE_SECRET}",
          }
  filteredReads:
    cache: s3://holdfast-cache/lake
    s3:
      {
        endpoint: "http://minio.storage:9000",
        accessKeyId: "${CACHE_KEY}",
        secretAccessKey: "${CACHE_SECRET}",
      }
  auth:
    clients:
      - { id: admin, secret: "${ADMIN_SECRET}" }
  access: { admin: [user:admin] }

# The workers run in the replicas' containers, and keep scratch files in an emptyDir.
resources:
  requests: { cpu: "2", memory: 3Gi, ephemeral-storage: 10Gi }
  limits: { memory: 4Gi }

ingress: { enabled: true, className: nginx, host: lake.example.com, tlsSecret: lake-tls }
