// Starts the recapito binary with its own Redis, and HTTP test servers on loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

function resolveBinary() {
  if (process.env.RECAPITO_TEST_BINARY) return process.env.RECAPITO_TEST_BINARY;
  const root = new URL("../..", import.meta.url);
  execFileSync("go", ["build", "-o", "bin/recapito", "./cmd/recapito"], { cwd: root, stdio: "inherit" });
  return fileURLToPath(new URL("bin/recapito", root));
}

/** Starts `recapito serve` with an empty data directory. */
export async function startService(...flags) {
  const directory = mkdtempSync(join(tmpdir(), "recapito-"));
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("RECAPITO_")));
  const args = ["serve", "--data-dir", directory, "--listen", "127.0.0.1:0", "--allow-networks", "127.0.0.0/8", "--log-level", "debug"];
  const child = spawn(resolveBinary(), [...args, "--retry-base", "10ms", "--retry-max-attempts", "3", ...flags], { env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const log = [];
  const { url, api_key_file: keyFile } = await new Promise((resolve, reject) => {
    exited.then(() => reject(new Error(`the service exited:\n${log.join("\n")}`)), reject);
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      if (line.includes('"listening"')) resolve(JSON.parse(line));
    });
  });
  const key = readFileSync(keyFile, "utf8").trim();

  async function callAPI(method, path, body) {
    const response = await fetch(url + path, { method, headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) });
    const responseText = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${responseText}`);
    return responseText && JSON.parse(responseText);
  }

  return {
    url,
    key,
    callAPI,
    getLog: () => log.join("\n"),
    subscribe: (tenant, settings) => callAPI("POST", `/v1/tenants/${tenant}/subscriptions`, settings),
    publish: (tenant, event) => callAPI("POST", `/v1/tenants/${tenant}/events`, event),
    createPortalLink: async (tenant, body = {}) => (await callAPI("POST", `/v1/tenants/${tenant}/portal-links`, body)).url,
    waitForDeadLetters: (tenant, count) => waitUntil(`${count} dead letters`, async () => (await callAPI("GET", `/v1/tenants/${tenant}`)).dead >= count),
    async publishMany(tenant, count) {
      for (let remaining = count; remaining > 0; remaining -= 500) {
        const events = Array.from({ length: Math.min(remaining, 500) }, (_, order) => ({ type: "order.paid", data: { order } }));
        await callAPI("POST", `/v1/tenants/${tenant}/events/batch`, { events });
      }
    },
    /** Suspends the service's Redis while `action` runs. */
    async whileRedisIsFrozen(action) {
      const pid = Number(execFileSync("pgrep", ["-P", String(child.pid)], { encoding: "utf8" }));
      assert.ok(pid > 0, "expected Redis to be the service's only child process");
      process.kill(pid, "SIGSTOP");
      try {
        await action();
      } finally {
        process.kill(pid, "SIGCONT");
      }
    },
    async stop() {
      child.kill();
      await exited;
      rmSync(directory, { recursive: true });
    },
  };
}

/** Starts a server that records requests. Its `respond` function returns [status, body] and can be reassigned. */
export async function startServer(respond = () => [200, "ok"]) {
  const testServer = { respond, requests: [] };
  const server = createServer(async (request, response) => {
    testServer.requests.push({ path: request.url, headers: request.headers, body: await text(request) });
    const [status, body] = await testServer.respond(request);
    response.writeHead(status, { "content-type": "text/html" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  return Object.assign(testServer, {
    url: `http://127.0.0.1:${port}`,
    // Browsers treat localhost as cross-site to the service's 127.0.0.1.
    crossSiteURL: `http://localhost:${port}`,
    stop: () => server.close().closeAllConnections(),
  });
}

export async function waitUntil(description, condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${description}`);
  }
}
