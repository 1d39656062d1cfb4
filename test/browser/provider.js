// An OpenID Connect provider on loopback, with a sign-in form. It signs with RS256 and requires PKCE.
import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const clientID = "recapito-console";
const clientSecret = "test-client-secret";

const encodeJSON = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** Starts a provider. `groupsByEmail` lists its people. Their groups are only in UserInfo, and only with the groups scope. */
export async function startProvider(groupsByEmail) {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const grantsByCode = new Map();
  const grantsByAccessToken = new Map();

  function signIDToken({ email, request }) {
    const now = Math.floor(Date.now() / 1000);
    const claims = { iss: issuer, aud: clientID, sub: `id-${email}`, nonce: request.get("nonce"), iat: now, exp: now + 300 };
    const content = `${encodeJSON({ alg: "RS256", kid: "key-1" })}.${encodeJSON(claims)}`;
    return `${content}.${sign("sha256", Buffer.from(content), privateKey).toString("base64url")}`;
  }

  // Each handler returns [status, body, headers]. A body that is not a string is sent as JSON.
  const handlers = {
    "GET /.well-known/openid-configuration": () => [200, {
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      userinfo_endpoint: `${issuer}/userinfo`,
      jwks_uri: `${issuer}/keys`,
      scopes_supported: ["openid", "profile", "email", "groups"],
    }],
    "GET /keys": () => [200, { keys: [{ ...publicKey.export({ format: "jwk" }), kid: "key-1" }] }],
    "GET /favicon.ico": () => [204, ""],
    "GET /authorize": () => [200, `<!doctype html><form method="post"><label>Email <input name="email"></label><button>Continue</button></form>`],
    "POST /authorize": ({ query, form }) => {
      const code = randomUUID();
      grantsByCode.set(code, { email: form.get("email"), request: query });
      return [302, "", { location: `${query.get("redirect_uri")}?${new URLSearchParams({ code, state: query.get("state") })}` }];
    },
    "POST /token": ({ form, authorization }) => {
      const grant = grantsByCode.get(form.get("code"));
      grantsByCode.delete(form.get("code"));
      if (authorization !== `Basic ${btoa(`${clientID}:${clientSecret}`)}`) return [401, { error: "invalid_client" }];
      const challenge = createHash("sha256").update(form.get("code_verifier") ?? "").digest("base64url");
      if (grant?.request.get("code_challenge") !== challenge) return [400, { error: "invalid_grant" }];
      const accessToken = randomUUID();
      grantsByAccessToken.set(`Bearer ${accessToken}`, grant);
      return [200, { token_type: "Bearer", access_token: accessToken, id_token: signIDToken(grant) }];
    },
    "GET /userinfo": ({ authorization }) => {
      const { email, request } = grantsByAccessToken.get(authorization);
      const groups = request.get("scope").split(" ").includes("groups") ? groupsByEmail[email] : undefined;
      return [200, { sub: `id-${email}`, email, email_verified: true, groups }];
    },
  };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, issuer);
    const handler = handlers[`${request.method} ${pathname}`] ?? (() => [404, ""]);
    const [status, body, headers] = handler({ query, form: new URLSearchParams(await text(request)), authorization: request.headers.authorization });
    const isHTML = typeof body === "string";
    response.writeHead(status, { "content-type": isHTML ? "text/html" : "application/json", ...headers }).end(isHTML ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // Browsers treat localhost as cross-site to the service's 127.0.0.1, as a real provider is.
  const issuer = `http://localhost:${server.address().port}`;
  return {
    issuer,
    flags: ["--oidc-issuer", issuer, "--oidc-client-id", clientID, "--oidc-client-secret", clientSecret],
    stop: () => server.close().closeAllConnections(),
  };
}
