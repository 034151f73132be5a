# From the repository's root: docker build -f deploy/Dockerfile -t carillon .
# Untested: no container engine has built or run this image.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/carillon
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build \
    && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
    && chmod +x dist/cli/main.js

FROM node:22-bookworm-slim
COPY --from=build /opt/carillon/package.json /opt/carillon/LICENSE /opt/carillon/
COPY --from=build /opt/carillon/node_modules /opt/carillon/node_modules
COPY --from=build /opt/carillon/dist /opt/carillon/dist
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
    && ln -s /opt/carillon/dist/cli/main.js /usr/local/bin/carillon \
    && install -d -o node -g node /app

ENV NODE_ENV=production \
    CARILLON_LISTEN=:7420
# The user `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /app
EXPOSE 7420
# Node does not reap the orphans that tasks' commands leave, as the first process must.
ENTRYPOINT ["tini", "-s", "--", "carillon"]
CMD ["scheduler"]
