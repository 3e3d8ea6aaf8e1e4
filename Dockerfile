FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY drizzle drizzle
# The program belongs to root. The embedded store and filtered reads write to dataDir, by default in this folder.
RUN ln -s /app/dist/cli/main.js /usr/local/bin/holdfast && install -d -o 1000 -g 1000 /data
WORKDIR /data
# A number, so that Kubernetes can check runAsNonRoot.
USER 1000:1000
EXPOSE 8282
ENTRYPOINT ["holdfast"]
CMD ["serve", "--config", "/etc/holdfast/holdfast.yaml"]
