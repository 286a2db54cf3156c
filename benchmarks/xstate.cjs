// Prints XState's operations per second, best of three rounds, for a case of `machine.py`.
const { assign, createActor, createMachine } = require("xstate");

const guard = ({ event }) => event.exit_code == 0;
const createState = (target, actions) => ({ on: { NEXT: { target, guard, actions } } });
const createLoop = (actions) => ({
  initial: "S0",
  states: Object.fromEntries([0, 1, 2, 3, 4].map((i) => [`S${i}`, createState(`S${(i + 1) % 5}`, actions)])),
});
const charts = {
  nested: {
    initial: "P",
    states: {
      P: { initial: "S0", states: { S0: createState("S1"), S1: createState("S2"), S2: {} }, ...createState("Q") },
      Q: { initial: "S3", states: { S3: createState("S4"), S4: {} }, ...createState("P") },
    },
  },
  listener: createLoop(() => {}),
  assign: { context: { count: 0 }, ...createLoop(assign({ count: ({ context }) => context.count + 1 })) },
  parallel: { initial: "P", states: { P: { type: "parallel", states: { A: createLoop(), B: createLoop() } } } },
};

const name = process.argv[2];
const machine = createMachine(charts[name] ?? createLoop());
let actor = createActor(machine).start();
if (name === "subscriber") actor.subscribe(() => {});
const snapshot = actor.getPersistedSnapshot();
const operation = {
  create: () => (actor = createActor(machine).start()),
  restore: () => (actor = createActor(machine, { snapshot }).start()),
}[name];
const count = 100001;
let bestRate = 0;
for (let round = 0; round < 3; round++) {
  const start = process.hrtime.bigint();
  if (operation) for (let i = 0; i < count; i++) operation();
  else for (let i = 0; i < count; i++) actor.send({ type: "NEXT", exit_code: 0 });
  bestRate = Math.max(bestRate, count / (Number(process.hrtime.bigint() - start) / 1e9));
}
const expected = operation ? "S0" : "S3";
if (!JSON.stringify(actor.getSnapshot().value).includes(expected)) throw new Error(`expected the machine to end in ${expected}`);
console.log(bestRate);
