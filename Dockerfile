FROM node:24-bookworm-slim AS base
WORKDIR /app
COPY package.json package-lock.json .npmrc ./

FROM base AS build
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json nest-cli.json ormconfig.ts ./
COPY src src
RUN npm run build

# For `docker compose run --rm test`. The tests start servers of their own.
FROM base AS test
RUN apt-get update \
  && apt-get install --yes --no-install-recommends mariadb-server postgresql redis-server curl openssl procps \
  && rm -rf /var/lib/apt/lists/* \
  && chown node:node /app
COPY --from=build --chown=node:node /app ./
COPY --chown=node:node . .
USER node
CMD ["sh", "-c", "npm test && npm run test:heavy -- --selectProjects faults"]

FROM base AS service
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
# With `--omit=dev` alone, npm keeps each of our development packages that Nest or TypeORM names as
# an optional peer, such as TypeScript and Express.
RUN npm ci --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund && npm cache clean --force
COPY --from=build /app/dist dist
USER node
EXPOSE 3000
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/health/ready`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["node", "dist/src/main.js"]
CMD ["serve"]
