import assert from "node:assert/strict";
import { TaskQueue } from "../../fgar/ui/workbench/static/task_queue.js";

/** Return a queue whose first task runs until `release` is called. */
function createBlockedQueue(options) {
  const queue = new TaskQueue(options);
  const { promise, resolve: release } = Promise.withResolvers();
  queue.add(() => promise);
  return { queue, release };
}

Deno.test("a task starts synchronously on an idle queue", async () => {
  const log = [];
  const result = new TaskQueue().add(() => log.push("started"));
  assert.deepEqual(log, ["started"]);
  assert.equal(await result, 1);
});

Deno.test("tasks run in order, and addNext precedes the waiting ones", async () => {
  const { queue, release } = createBlockedQueue();
  const log = [];
  queue.add(() => log.push("first"));
  queue.add(() => log.push("second"));
  queue.addNext(() => log.push("urgent"));
  assert.deepEqual(log, []);
  release(undefined);
  await queue.flush();
  assert.deepEqual(log, ["urgent", "first", "second"]);
});

Deno.test("addLatest runs only the last waiting task, and its callers share the result", async () => {
  const { queue, release } = createBlockedQueue();
  const log = [];
  const results = ["a", "b", "c"].map((name) => queue.addLatest(() => log.push(name) && name));
  release(undefined);
  assert.deepEqual(await Promise.all(results), ["c", "c", "c"]);
  assert.deepEqual(log, ["c"]);
});

Deno.test("a failed task rejects only its own promise", async () => {
  const queue = new TaskQueue();
  const failure = queue.add(() => JSON.parse("{"));
  const success = queue.add(() => "done");
  await assert.rejects(failure, SyntaxError);
  assert.equal(await success, "done");
});

Deno.test("abort signals the running and waiting tasks, but not later ones", async () => {
  const queue = new TaskQueue();
  const isAborted = async (signal) => (await signal).aborted;
  const results = [queue.add(isAborted), queue.add(isAborted)];
  queue.abort();
  results.push(queue.add(isAborted));
  assert.deepEqual(await Promise.all(results), [true, true, false]);
});

Deno.test("a task that replaces an aborted one is not aborted", async () => {
  const { queue, release } = createBlockedQueue();
  queue.addLatest(() => {});
  queue.abort();
  const isAborted = queue.addLatest((signal) => signal.aborted);
  release(undefined);
  assert.equal(await isAborted, false);
});

Deno.test("the queue is idle when the caller of its last task resumes, and not before", async () => {
  let changeCount = 0;
  const { queue, release } = createBlockedQueue({ onIdleChange: () => changeCount++ });
  const idleStates = [queue.flush(), queue.flush()].map((task) => task.then(() => queue.isIdle));
  release(undefined);
  assert.deepEqual(await Promise.all(idleStates), [false, true]);
  assert.equal(changeCount, 2);
});
