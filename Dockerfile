FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -o /recapito \
    -ldflags "-s -w -X github.com/recapito/recapito/internal/version.release=$VERSION" ./cmd/recapito \
    && sh deploy/print-notices.sh >/THIRD_PARTY_NOTICES

FROM alpine:3.22
# The image includes Redis, so it also runs as a single container with the private Redis.
RUN apk add --no-cache ca-certificates redis \
    && addgroup -S -g 10001 recapito \
    && adduser -S -H -u 10001 -G recapito -h /var/lib/recapito recapito \
    && install -d -m 0700 -o recapito -g recapito /var/lib/recapito /var/lib/archive
COPY --from=build /recapito /usr/local/bin/recapito
COPY --from=build /THIRD_PARTY_NOTICES /usr/share/doc/recapito/THIRD_PARTY_NOTICES
USER 10001:10001
ENV RECAPITO_DATA_DIR=/var/lib/recapito RECAPITO_LISTEN=:8470
VOLUME /var/lib/recapito
EXPOSE 8470
ENTRYPOINT ["recapito"]
CMD ["serve"]
