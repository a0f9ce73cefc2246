import assert from "node:assert/strict";
import { SaveQueue } from "../../fgar/ui/workbench/static/save_queue.js";

/** Records each request, and leaves it pending until the test responds. */
class FakeApi {
  actions = [];
  #pendingResponses = [];

  request(action) {
    this.actions.push(action);
    const response = Promise.withResolvers();
    this.#pendingResponses.push(response);
    return response.promise;
  }

  /** Settle the oldest request, and wait until the queue has reacted. */
  respond(result) {
    const { resolve, reject } = this.#pendingResponses.shift();
    (result instanceof Error ? reject : resolve)(result);
    return new Promise((resolve) => setTimeout(resolve));
  }
}

function createSaveQueue() {
  const [api, responses] = [new FakeApi(), []];
  return { api, responses, saves: new SaveQueue(api, (response) => responses.push(response)) };
}

Deno.test("a change is sent only after the previous one is saved", async () => {
  const { api, responses, saves } = createSaveQueue();
  const results = [saves.save("cut", "mark_bouts"), saves.save("mix", "label_items")];
  assert.deepEqual([api.actions, saves.pendingTitles], [["mark_bouts"], ["cut", "mix"]]);
  await api.respond({ revision: 1 });
  assert.deepEqual([api.actions, saves.pendingTitles], [["mark_bouts", "label_items"], ["mix"]]);
  await api.respond({ revision: 2, message: "saved" });
  assert.deepEqual(responses.map(({ revision }) => revision), [1, 2]);
  assert.deepEqual(await Promise.all(results), responses);
  assert.deepEqual([saves.pendingTitles, saves.message], [[], "saved"]);
});

Deno.test("a failure does not block later changes, and is reported until cleared", async () => {
  const { api, responses, saves } = createSaveQueue();
  const results = [saves.save("cut", "mark_bouts"), saves.save("mix", "mark_bouts")];
  await api.respond(new Error("disk full"));
  await api.respond({ revision: 1 });
  assert.deepEqual(await Promise.all(results), [undefined, { revision: 1 }]);
  assert.deepEqual(responses, [{ revision: 1 }]);
  assert.match(saves.errors.join(), /cut.*disk full/);
  saves.clearErrors();
  assert.deepEqual(saves.errors, []);
});

Deno.test("an undo queued behind a change that fails is not sent", async () => {
  const { api, saves } = createSaveQueue();
  saves.save("cut", "mark_bouts");
  const undo = saves.save("undo", "undo");
  await api.respond(new Error("disk full"));
  assert.equal(await undo, undefined);
  assert.deepEqual([api.actions, saves.pendingTitles], [["mark_bouts"], []]);
});

Deno.test("an undo after a reported failure is sent", async () => {
  const { api, saves } = createSaveQueue();
  saves.save("cut", "mark_bouts");
  await api.respond(new Error("disk full"));
  saves.save("undo", "undo");
  assert.deepEqual(api.actions, ["mark_bouts", "undo"]);
});

Deno.test("a queued read is sent between the earlier and the later changes", async () => {
  const { api, saves } = createSaveQueue();
  saves.save("cut", "mark_bouts");
  saves.add(() => api.request("get_labels"));
  saves.save("mix", "remove_label");
  await api.respond({});
  assert.deepEqual([api.actions, saves.pendingTitles], [["mark_bouts", "get_labels"], ["mix"]]);
  await api.respond([]);
  assert.equal(api.actions.at(-1), "remove_label");
});

Deno.test("an exception in onSaved does not block later changes", async () => {
  const api = new FakeApi();
  const saves = new SaveQueue(api, () => JSON.parse("{"));
  const rejection = assert.rejects(saves.save("cut", "mark_bouts"), SyntaxError);
  saves.save("mix", "label_items");
  await api.respond({});
  await rejection;
  assert.deepEqual(api.actions, ["mark_bouts", "label_items"]);
});
