// The world that scripts run in. Setting it up gives `execute`, which takes and gives JSON text.
(function (shared) {
  "use strict";
  const RealDate = Date, compile = eval;
  const { parse, stringify } = JSON, { hasOwn, keys, freeze } = Object;
  const STOP = freeze({});
  const MAX_LOG_LINES = 1000;
  const compiled = new Map();
  let run;

  // A script is run again after each command, so it must see the same times and random numbers each time.
  const now = () => run.now;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args, made) => Reflect.construct(target, args.length ? args : [now()], made),
    apply: () => new RealDate(now()).toString(),
  });
  RealDate.now = now;
  RealDate.prototype.constructor = Date;
  Math.random = () => {
    const next = () => {
      const [a, b, c, d] = run.seed, sum = (a + b + d) | 0;
      run.seed = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0, (d + 1) | 0];
      return sum >>> 0;
    };
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
  };

  class BpmnError extends Error {
    constructor(code, message) {
      super(message ?? code);
      this.code = this.errorCode = String(code ?? "BpmnError");
      this.errorMessage = this.message;
    }
  }
  BpmnError.prototype.name = "BpmnError";

  // A long integer is a BigInt, which travels as marked text. The script's own JSON.stringify gives its digits.
  const BIG = /^\0n-?\d+$/;
  const revive = (key, value) => (typeof value === "string" && BIG.test(value) ? BigInt(value.slice(2)) : value);
  const read = (text) => (text.includes("\\u0000n") ? parse(text, revive) : parse(text));
  BigInt.prototype.toJSON = function () { return String(this); };

  function storable(key, value) {
    if (typeof this[key] === "bigint") return `\0n${value}`;
    const odd = typeof value === "number" ? !Number.isFinite(value) && value : typeof value === "function" ? "a function"
      : value instanceof Map ? "a Map" : value instanceof Set ? "a Set" : value instanceof Promise && "a Promise";
    if (odd !== false) throw new TypeError(`'${key}' is ${odd}, which a record can't hold`);
    return value;
  }

  function ExecuteCommand(name, args) {
    if (run.call) throw STOP;
    const text = stringify(args ?? {}, storable), place = run.used, done = run.calls[place];
    if (!done || done.name !== name || (done.exact && done.args !== text)) {
      run.call = { name: String(name), args: text, place, stack: new Error().stack };
      throw STOP;
    }
    run.used += 1;
    run.logs = [];
    run.now = done.now;
    if (!done.error) return done.result;
    throw Object.assign(new BpmnError(...done.error), { command: place });
  }

  const describe = (value) => (typeof value === "object" && !(value instanceof Error) ? stringify(value) : String(value));
  const logAs = (level) => (...parts) => {
    if (!run.call && run.logs.length < MAX_LOG_LINES) run.logs.push([level, parts.map(describe).join(" ")]);
  };
  const logger = {
    debug: logAs("DEBUG"), info: logAs("INFO"), log: logAs("INFO"),
    warn: logAs("WARNING"), warning: logAs("WARNING"), error: logAs("ERROR"),
  };
  const dialect = {
    logger, console: logger, BankLingo: { ExecuteCommand, doCmd: ExecuteCommand }, doCmd: ExecuteCommand,
    BpmnError: new Proxy(BpmnError, { apply: (target, self, args) => new target(...args) }),
  };

  // Bare names are the record's variables. Those under `typeof` may be unset.
  const bareNames = freeze({
    has: () => true,
    get(context, name) {
      if (name in run.given) return run.given[name];
      if (hasOwn(context, name)) return context[name];
      if (name in globalThis) return globalThis[name];
      if (typeof name === "string" && !run.optional.includes(name)) throw new ReferenceError(`${name} is not defined`);
    },
    set(context, name, value) {
      if (name === "context" && value !== context) throw new TypeError("context can't be replaced; use Object.assign(context, ...)");
      return Reflect.set(name in run.given ? run.given : context, name, value);
    },
  });

  // Notes the variables that a script sets before it has looked at them.
  function watched(variables, fresh) {
    const looked = new Set();
    const look = (trap) => (target, name) => (looked.add(name), Reflect[trap](target, name));
    return new Proxy(variables, {
      get: look("get"), has: look("has"), getOwnPropertyDescriptor: look("getOwnPropertyDescriptor"),
      set: (target, name, value) => (looked.has(name) || fresh.add(name), Reflect.set(target, name, value)),
    });
  }

  function changes(context, before, fresh) {
    const changed = {}, removed = keys(before).filter((name) => context[name] === undefined);
    for (const name of keys(context)) {
      const value = context[name];
      const same = typeof value === "object" ? stringify(value) === stringify(before[name]) : value === before[name];
      if (!same || fresh.has(name)) changed[name] = value;
    }
    return { changed, removed, fresh: [...fresh] };
  }

  function failure(error) {
    if (!(error instanceof Error)) return { code: "ScriptError", message: describe(error), stack: "" };
    const coded = error instanceof BpmnError, { message, stack, command } = error;
    return { code: coded ? error.code : error.name, message: String(message), stack: String(stack), coded, command };
  }

  function stoppedAt() {
    const text = stringify(run?.call ? { call: run.call, logs: run.logs } : null);
    run = undefined;
    return text;
  }

  // Without arguments, it tells whether the run that was just interrupted had come to a command.
  function execute(number, source, variables, request) {
    if (number === undefined) return stoppedAt();
    if (!compiled.has(number)) compiled.set(number, compile(source));
    run = read(request);
    const fresh = new Set(), context = run.racing ? watched(read(variables), fresh) : read(variables);
    run.used = 0;
    run.logs = [];
    run.given = { __proto__: null, ...dialect, ...run.given, context };
    const answer = {};
    try {
      answer.result = compiled.get(number)(new Proxy(context, bareNames))();
    } catch (error) {
      answer.error = failure(error);
    }
    if (run.call) return stoppedAt();
    try {
      if (!answer.error || answer.error.coded) Object.assign(answer, changes(context, read(variables), fresh));
      return stringify({ ...answer, logs: run.logs, formContext: run.given.formContext }, storable);
    } catch (error) {
      return stringify({ error: failure(error), logs: run.logs });
    }
  }

  // In a world that many runs share, nothing built in can be changed, so no run can leave anything for the next.
  function harden() {
    const seen = new Set();
    const visit = (value) => {
      if (Object(value) !== value || seen.has(value)) return;
      seen.add(value);
      freeze(value);
      visit(Object.getPrototypeOf(value));
      for (const key of Reflect.ownKeys(value)) {
        const { value: inner, get, set } = Object.getOwnPropertyDescriptor(value, key);
        [inner, get, set].forEach(visit);
      }
    };
    // A frozen prototype would also forbid `mine.toString = ...` and `error.name = ...`, so these get setters.
    const errors = [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, BpmnError];
    const inherited = [Object, Function, ...errors].flatMap(({ prototype }) =>
      Object.entries(Object.getOwnPropertyDescriptors(prototype)).map((entry) => [prototype, ...entry]));
    for (const [prototype, key, { value, writable }] of inherited.filter((entry) => entry[2].writable)) {
      Object.defineProperty(prototype, key, {
        get: () => value,
        set(own) { Object.defineProperty(this, key, { value: own, writable, enumerable: true, configurable: true }); },
      });
    }
    const unnamed = [
      [].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(), "".matchAll(/./g), [].values().take(1),
      Iterator.from({ next() {} }), function* () {}, async function () {}, async function* () {},
    ];
    [globalThis, dialect, unnamed, inherited.map((entry) => entry[2].value)].forEach(visit);
  }

  if (shared) harden();
  return execute;
})
