// Runs both major versions of the svix package against the node at RECAPITO_URL, which makes two attempts per delivery.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

const serverUrl = process.env.RECAPITO_URL;
assert.match(serverUrl, /^http:\/\/127\.0\.0\.1:/, "without a serverUrl, the SDK would call Svix's service");

const importedSecret = "whsec_" + Buffer.from("an imported 24-byte key.").toString("base64");

// The names that differ between the major versions.
const versions = {
  svix: { upsert: "upsert", setHeaders: "setHeaders", eventTypes: "eventTypes" },
  "svix-v1": { upsert: "update", setHeaders: "updateHeaders", eventTypes: "filterTypes" },
};

async function waitUntil(check) {
  for (const deadline = Date.now() + 30_000; ; await setTimeout(10)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

async function startReceiver(t) {
  const receiver = { status: 200, requests: [] };
  const server = createServer(async (request, response) => {
    receiver.requests.push({ headers: request.headers, body: (await buffer(request)).toString() });
    response.writeHead(receiver.status).end("received");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${server.address().port}/`;
  receiver.waitForRequests = (count) => waitUntil(() => (assert.equal(receiver.requests.length, count), receiver.requests.at(-1)));
  return receiver;
}

function expectError(promise, status, pattern) {
  return assert.rejects(promise, (error) => {
    assert.equal(error.code, status);
    assert.match(JSON.stringify(error.body), pattern);
    return true;
  });
}

for (const [packageName, names] of Object.entries(versions)) {
  const { Svix, Webhook, messageInRaw } = await import(packageName);
  const svix = new Svix(process.env.RECAPITO_API_KEY, { serverUrl });
  const since = new Date(Date.now() - 60_000);

  test(`${packageName} manages applications and event types`, async () => {
    const uid = `${packageName}.settings`;
    const created = await svix.application.create({ uid, name: "Acme", metadata: { plan: "pro" }, throttleRate: 500 });
    assert.deepEqual([created.uid, created.name, created.metadata, created.throttleRate], [uid, "Acme", { plan: "pro" }, 500]);
    assert.ok(created.createdAt > since);
    await expectError(svix.application.create({ uid, name: "Other" }), 409, /conflict/);
    assert.deepEqual(await svix.application.getOrCreate({ uid, name: "Other" }), created);
    assert.equal((await svix.application.patch(uid, { name: "Acme Ltd" })).throttleRate, 500);
    assert.deepEqual((await svix.application[names.upsert](uid, { uid, name: "Acme" })).metadata, {});
    assert.equal((await svix.application.list({ order: "descending", limit: 1 })).data[0].id, created.id);
    await svix.application.delete(uid);
    await expectError(svix.application.get(uid), 404, /not_found/);

    const name = `${packageName}.paid`;
    const schemas = { 1: { type: "object", required: ["total"] } };
    await svix.eventType.create({ name, description: "Paid", schemas, groupName: "orders" });
    assert.deepEqual((await svix.eventType.patch(name, { deprecated: true })).schemas, schemas);
    assert.equal((await svix.eventType[names.upsert](name, { description: "Paid in full" })).deprecated, false);
    await svix.eventType.delete(name);
    assert.equal((await svix.eventType.get(name)).archived, true);
    assert.deepEqual((await svix.eventType.list()).data, []);
    assert.deepEqual((await svix.eventType.list({ includeArchived: true })).data.map((type) => type.name), [name]);
    await svix.eventType.delete(name, { expunge: true });
    await expectError(svix.eventType.get(name), 404, /not_found/);
  });

  test(`${packageName} sends, verifies and recovers messages`, async (t) => {
    const receiver = await startReceiver(t);
    const { id: app } = await svix.application.create({ name: "Acme" });
    const settings = { url: receiver.url, [names.eventTypes]: ["order.paid"], channels: ["eu"] };
    const endpoint = await svix.endpoint.create(app, { ...settings, secret: importedSecret });
    assert.deepEqual([endpoint[names.eventTypes], endpoint.channels], [["order.paid"], ["eu"]]);
    assert.deepEqual((await svix.endpoint.list(app)).data, [endpoint]);
    assert.equal((await svix.endpoint.getSecret(app, endpoint.id)).key, importedSecret);
    await svix.endpoint[names.setHeaders](app, endpoint.id, { headers: { "x-old": "1", "x-team": "billing" } });
    await svix.endpoint.patchHeaders(app, endpoint.id, { headers: { "x-new": "2" }, deleteHeaders: ["X-Old"] });
    assert.deepEqual((await svix.endpoint.getHeaders(app, endpoint.id)).sensitive, ["x-new", "x-team"]);

    const send = (fields, options) => svix.message.create(app, { eventType: "order.paid", channels: ["eu"], payload: { total: 1 }, ...fields }, options);
    const waitForVerified = async (count, message, secret = importedSecret) => {
      const request = await receiver.waitForRequests(count);
      new Webhook(secret).verify(request.body, request.headers);
      assert.equal(request.headers["svix-id"], message.id);
      return request;
    };
    const waitForStatus = (status, count) =>
      waitUntil(async () => assert.equal((await svix.messageAttempt.listAttemptedMessages(app, endpoint.id, { status })).data.length, count));

    await send({ channels: ["us"] });
    await send({ channels: undefined });
    await send({ eventType: "order.refunded" });
    const rawPayload = '{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\\u00e9é"}';
    const first = await send({ ...messageInRaw("order.paid", rawPayload), eventId: "order.1" });
    const request = await waitForVerified(1, first);
    assert.deepEqual([request.body, request.headers["x-team"], request.headers["x-old"]], [rawPayload, "billing", undefined]);
    assert.throws(() => new Webhook(importedSecret).verify(request.body + " ", request.headers));
    await expectError(send({ ...messageInRaw("order.paid", rawPayload), eventId: "order.1" }), 409, /order\.1/);
    assert.equal((await svix.message.get(app, "order.1", { withContent: true })).payload.z, 1);
    assert.deepEqual((await svix.message.list(app, { channel: "eu", eventTypes: ["order.paid", "a"], after: since })).data.map((m) => m.eventId), ["order.1"]);
    await waitForStatus(0, 1);

    receiver.status = 500;
    const failed = await send({}, { idempotencyKey: "once" });
    assert.equal((await send({}, { idempotencyKey: "once" })).id, failed.id);
    await waitForStatus(2, 1);
    const stats = await svix.endpoint.getStats(app, endpoint.id, { since });
    assert.deepEqual([stats.success, stats.fail, stats.pending], [1, 1, 0]);
    receiver.status = 200;
    assert.equal((await svix.endpoint.recover(app, endpoint.id, { since })).task, "endpoint.recover");
    await waitForVerified(4, failed);
    await waitForStatus(0, 2);
    const attempts = (await svix.messageAttempt.listByMsg(app, failed.id, { withContent: true })).data;
    assert.deepEqual(attempts.map((a) => [a.responseStatusCode, a.statusText]), [[200, "success"], [500, "fail"], [500, "fail"]]);
    assert.deepEqual(await svix.messageAttempt.get(app, failed.id, attempts[1].id), { ...attempts[1], response: "received" });
    const failures = await svix.messageAttempt.listByEndpoint(app, endpoint.id, { statusCodeClass: 500, withMsg: true });
    assert.deepEqual(failures.data.map((a) => a.msg.id), [failed.id, failed.id]);
    assert.deepEqual((await svix.messageAttempt.listAttemptedDestinations(app, failed.id)).data.map((e) => [e.id, e.status]), [[endpoint.id, 0]]);

    await svix.endpoint.rotateSecret(app, endpoint.id, {});
    const { key } = await svix.endpoint.getSecret(app, endpoint.id);
    assert.notEqual(key, importedSecret);
    await svix.messageAttempt.resend(app, "order.1", endpoint.id);
    await waitForVerified(5, first, key);
    await waitForVerified(5, first, importedSecret);
    await waitForStatus(0, 2);

    assert.equal((await svix.endpoint.patch(app, endpoint.id, { disabled: true })).disabled, true);
    const missed = await send({});
    assert.equal((await svix.endpoint[names.upsert](app, endpoint.id, settings)).disabled, false);
    assert.deepEqual((await svix.messageAttempt.listAttemptedDestinations(app, missed.id)).data, []);
    assert.equal((await svix.endpoint.replayMissing(app, endpoint.id, { since })).status, "finished");
    await waitForVerified(6, missed, key);

    await svix.message.expungeContent(app, first.id);
    assert.deepEqual((await svix.message.get(app, first.id, { withContent: true })).payload, { expired: true });

    const access = await svix.authentication.appPortalAccess(app, { sessionId: "user_1" });
    const customer = new Svix(access.token, { serverUrl });
    assert.equal((await customer.endpoint.get(app, endpoint.id)).url, receiver.url);
    await svix.authentication.expireAll(app, {});
    await expectError(customer.endpoint.list(app), 401, /authentication_failed/);

    await expectError(svix.authentication.appPortalAccess(app, { readOnly: true }), 422, /readOnly is not supported/);
    await expectError(svix.endpoint.sendExample(app, endpoint.id, { eventType: "order.paid" }), 501, /does not support POST/);
    await svix.endpoint.delete(app, endpoint.id);
    await svix.application.delete(app);
    await expectError(send({}), 404, /no application/);
  });
}
