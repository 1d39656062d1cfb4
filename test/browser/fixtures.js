// Fixture data: a small payments company with endpoints in every state.
import { setTimeout as sleep } from "node:timers/promises";
import { waitUntil } from "./service.js";

const eventTypes = {
  "order.paid": "A customer paid for an order.",
  "order.shipped": "An order left the warehouse.",
  "order.refunded": "All or part of a payment went back.",
  "invoice.issued": "An invoice is ready to be sent.",
  "invoice.overdue": "An invoice was not paid on time.",
  "customer.created": "Someone opened an account.",
};

const logo = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><circle cx="16" cy="16" r="16" fill="#0b6e4f"/><path d="M9 22l7-13 7 13" fill="none" stroke="#fff" stroke-width="3"/></svg>`;

const buildOrderData = (order) => ({
  order,
  currency: "EUR",
  total: 20 + ((order * 37) % 400) + 0.5,
  customer: { id: `cus_${order * 7919}`, country: "PT", returning: order % 2 === 0 },
  items: [{ sku: "TEA-EARL-250", quantity: 2 }],
});

/** Returns the fixture receiver's status and body for the request path. */
export async function respondByPath(request) {
  await sleep(15 + Math.random() * 60);
  if (request.url.endsWith("/accounting")) return [500, '{"error":"could not obtain a lock on the table ledger_entries"}'];
  if (request.url.endsWith("/erp")) return [502, "<html><body><h1>502 Bad Gateway</h1></body></html>"];
  if (request.url.endsWith("/legacy")) return [410, "This integration was removed."];
  return [200, '{"received":true}'];
}

export function buildEvent(order) {
  const names = Object.keys(eventTypes);
  return { type: names[order % names.length], data: buildOrderData(order), tags: [`order:${order}`] };
}

export async function seedFixtures(service, receiver) {
  const { callAPI, subscribe, publish } = service;
  const buildURL = (path) => `${receiver.url}/webhooks/${path}`;
  await callAPI("PUT", "/v1/portal-settings", { name: "Acme Pay", color: "#0b6e4f", logo: `data:image/svg+xml;base64,${btoa(logo)}` });
  for (const [type, description] of Object.entries(eventTypes)) {
    const schema = type.startsWith("order") ? { type: "object", required: ["order"] } : undefined;
    await callAPI("PUT", `/v1/event-types/${type}`, { description, schema, example: buildOrderData(1042) });
  }
  await callAPI("POST", "/v1/api-keys", { name: "Checkout service", role: "publish" });
  await callAPI("POST", "/v1/api-keys", { name: "Support team", role: "read", expires_at: new Date(Date.now() + 30 * 864e5) });
  await callAPI("POST", "/v1/api-keys", { name: "Northwind’s own tools", role: "subscriber", tenant: "northwind" });

  await subscribe("northwind", { id: "analytics", url: buildURL("analytics"), description: "Analytics warehouse", filter: "data.total > 100" });
  await callAPI("POST", "/v1/tenants/northwind/subscriptions/analytics/pause");
  await subscribe("northwind", { id: "crm", url: buildURL("crm"), event_types: ["customer.created", "order.paid"] });
  await subscribe("northwind", { id: "accounting", url: buildURL("accounting"), description: "Accounting sync", event_types: ["invoice.*"] });
  await subscribe("northwind", { id: "shop", url: buildURL("shop"), description: "Order fulfilment", event_types: ["order.*"], headers: { "X-Team": "shop" } });
  await subscribe("globex", { id: "erp", url: buildURL("erp"), description: "ERP bridge", event_types: ["order.refunded"], retry: { base: "10m", max_attempts: 9 } });
  await subscribe("globex", { url: buildURL("store"), description: "Storefront" });
  await subscribe("initech", { id: "legacy", url: buildURL("legacy"), description: "Legacy billing hook", event_types: ["invoice.issued"] });
  await subscribe("umbrella-retail", { url: buildURL("retail") });
  for (let order = 1000; order < 1036; order++) {
    await Promise.all(["northwind", "globex", "initech", "umbrella-retail"].map((tenant) => publish(tenant, buildEvent(order))));
  }
  await service.waitForDeadLetters("northwind", 12);
  await service.waitForDeadLetters("initech", 6);
  await waitUntil("a retry", async () => (await callAPI("GET", "/v1/tenants/globex/subscriptions/erp")).health.last_error);
}
