# Schedulers and a pool of executors, for a database that exists already. Untested on a cluster.
# Push the image of deploy/Dockerfile, name it below, and make the secret first:
#
#   kubectl create secret generic carillon --from-literal=store=postgres://USER:PASSWORD@HOST/DATABASE \
#     --from-literal=secret=$(openssl rand -hex 32) --from-literal=admin-token=$(openssl rand -hex 32)
apiVersion: v1
kind: Service
metadata:
  name: carillon
spec:
  selector:
    app: carillon-scheduler
  ports:
    - name: http
      port: 7420
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: carillon-scheduler
spec:
  replicas: 3
  selector:
    matchLabels:
      app: carillon-scheduler
  template:
    metadata:
      labels:
        app: carillon-scheduler
    spec:
      # Kubernetes would otherwise add CARILLON_ variables of its own, named after the Service.
      enableServiceLinks: false
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: carillon-scheduler
      containers:
        - name: scheduler
          image: carillon:0.1.0
          args: [scheduler]
          env:
            - { name: CARILLON_STORE_FILE, value: /run/secrets/carillon/store }
            - { name: CARILLON_SECRET_FILE, value: /run/secrets/carillon/secret }
            - { name: CARILLON_ADMIN_TOKEN_FILE, value: /run/secrets/carillon/admin-token }
            # Executors find one node through the Service, and then dial each at the address of its pod.
            - { name: CARILLON_ADVERTISE, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          ports:
            - { name: http, containerPort: 7420 }
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/carillon, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: carillon }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: carillon-scheduler
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: carillon-scheduler
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: carillon-tasks
data:
  # A stand-in. Real tasks belong in an image of your own, with their dependencies.
  tasks.ts: |
    import { task } from "carillon";

    export const hello = task("hello", { every: "1m" }, () => "Hello");
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: carillon-executor
spec:
  replicas: 2
  selector:
    matchLabels:
      app: carillon-executor
  template:
    metadata:
      labels:
        app: carillon-executor
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pod's own first process then reaps the orphans of tasks' commands, even if your image has no init.
      shareProcessNamespace: true
      # The drain timeout, and time to deliver the results.
      terminationGracePeriodSeconds: 45
      containers:
        - name: executor
          image: carillon:0.1.0
          args: [executor, tasks.ts]
          env:
            - { name: CARILLON_SCHEDULER, value: "http://carillon:7420" }
            - { name: CARILLON_SECRET_FILE, value: /run/secrets/carillon/secret }
            - { name: CARILLON_HEALTH_LISTEN, value: ":7421" }
          ports:
            - { name: health, containerPort: 7421 }
          # No liveness probe: it would kill a task for keeping the event loop busy.
          readinessProbe:
            httpGet: { path: /health/ready, port: health }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/carillon, readOnly: true }
            - { name: tasks, mountPath: /app, readOnly: true }
      volumes:
        - name: secrets
          secret:
            secretName: carillon
            items: [{ key: secret, path: secret }]
        - name: tasks
          configMap: { name: carillon-tasks }
