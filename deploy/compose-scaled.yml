# Two workers and two reporters in place of the one process. Lay it over the main file:
#   docker compose -f docker-compose.yml -f deploy/compose-scaled.yml up --build --detach
x-member: &member
  extends: {file: docker-compose.yml, service: searchmon}
  networks:
    default:
      aliases: [searchmon-all]

services:
  searchmon:
    command: &reporter >-
      serve --config /etc/searchmon/searchmon.toml --listen 0.0.0.0:9770 --role reporter --group production
    networks:
      default:
        aliases: [searchmon-all]

  reporter:
    <<: *member
    build: !reset null
    command: *reporter
    ports: !override ["127.0.0.1:9771:9770"]

  worker:
    <<: *member
    build: !reset null
    command: serve --config /etc/searchmon/searchmon.toml --listen 0.0.0.0:9770 --role worker --group production
    ports: !reset []
    deploy: {replicas: 2}

  prometheus:
    volumes:
      - ./deploy/prometheus/prometheus-scaled.yml:/etc/prometheus/prometheus.yml:ro
