// An HTTPS server that behaves like IIS, which Go's server cannot: it negotiates HTTP/2 but rejects each request with
// HTTP_1_1_REQUIRED, and requests the client certificate by TLS 1.2 renegotiation for each HTTP/1.1 request.
// Usage: node iis_server.js CERT_FILE KEY_FILE CLIENT_CA_FILE. It prints its port, and exits when stdin closes.
const { readFileSync } = require("node:fs");
const http2 = require("node:http2");
require("node:tls").CLIENT_RENEG_LIMIT = 100;

const [cert, key, ca] = process.argv.slice(2).map((path) => readFileSync(path));
const { NGHTTP2_HTTP_1_1_REQUIRED } = http2.constants;
let http2RequestCount = 0;

function rejectHTTP2({ url, stream }) {
  http2RequestCount++;
  stream.on("error", () => {});
  if (url === "/goaway") {
    const { session } = stream;
    session.on("error", () => {});
    session.goaway(NGHTTP2_HTTP_1_1_REQUIRED);
    session.ping(() => session.destroy()); // destroy alone discards the unsent GOAWAY
  } else {
    stream.close(NGHTTP2_HTTP_1_1_REQUIRED);
  }
}

function respond(request, response, bodyLength) {
  const client = request.socket.getPeerCertificate().subject?.CN;
  response.statusCode = client ? 200 : 403;
  response.end(request.url === "/token" ? '{"access_token":"t"}' : `client=${client} h2=${http2RequestCount} body=${bodyLength > 0}`);
}

const server = http2.createSecureServer({ cert, key, ca, allowHTTP1: true, maxVersion: "TLSv1.2" }, (request, response) => {
  if (request.httpVersionMajor === 2) return rejectHTTP2(request);
  let bodyLength = 0;
  request.on("data", (chunk) => (bodyLength += chunk.length));
  request.on("end", () => {
    request.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, () => respond(request, response, bodyLength));
  });
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
