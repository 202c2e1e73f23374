const {describe, it} = require("node:test");
const {assert, e2b, fails, until, LONG} = require("./kit.js");

const {Sandbox, Secret, Template, Volume} = e2b;
const ids = (sandboxes) => sandboxes.map((one) => one.sandboxId).sort();

describe("control", () => {
  it("creates, describes, lists, connects to and kills", async () => {
    const made = await Sandbox.create({metadata: {suite: "a b&c"}, envs: {GIVEN: "at create"}, timeoutMs: LONG});
    const other = await Sandbox.create("python-only", {metadata: {suite: "a b&c", n: "2"}, allowInternetAccess: false});
    assert.equal(await made.isRunning(), true);
    assert.match(made.getHost(80), new RegExp(`^80-${made.sandboxId}\\.localhost`));

    const info = await made.getInfo();
    assert.deepEqual([info.sandboxId, info.templateId, info.state], [made.sandboxId, "base", "running"]);
    assert.deepEqual(info.metadata, {suite: "a b&c"});
    assert.ok(Math.abs(info.endAt - info.startedAt - LONG) < 30_000);
    assert.equal((await Sandbox.getFullInfo(other.sandboxId)).allowInternetAccess, false);
    await made.setTimeout(2 * LONG);
    assert.ok((await made.getInfo()).endAt - info.endAt > LONG - 30_000);

    const pages = Sandbox.list({query: {metadata: {suite: "a b&c"}, state: ["running"]}, limit: 1});
    const listed = [];
    while (pages.hasNext) listed.push(...(await pages.nextItems()));
    assert.deepEqual(ids(listed), ids([made, other]));
    assert.deepEqual(ids(await Sandbox.list({query: {metadata: {n: "2"}}}).nextItems()), [other.sandboxId]);

    const again = await Sandbox.connect(made.sandboxId);
    assert.equal((await again.commands.run("echo $GIVEN")).stdout, "at create\n");
    const metrics = (await made.getMetrics()).at(-1);
    assert.ok(metrics.memUsed > 0 && metrics.memTotal > metrics.memUsed && metrics.cpuCount >= 1);

    const running = await made.commands.run("sleep 600", {background: true});
    assert.deepEqual([await made.kill(), await Sandbox.kill(other.sandboxId), await made.kill()], [true, true, false]);
    await fails(running.wait(), e2b.SandboxError);
    assert.equal(await made.isRunning(), false);
    await fails(made.commands.run("true"), e2b.SandboxNotRunningError);
    await fails(made.files.read("x"), e2b.SandboxNotRunningError);
    await fails(made.getInfo(), e2b.SandboxNotFoundError);
    await fails(Sandbox.connect(made.sandboxId), e2b.SandboxNotFoundError);
  });

  it("keeps the workspace over a pause, and nothing else", async () => {
    const sandbox = await Sandbox.create({envs: {GIVEN: "still"}, timeoutMs: LONG});
    await sandbox.files.write([{path: "kept", data: "work"}, {path: "/tmp/lost", data: "scratch"}]);
    await (await sandbox.commands.run("sleep 600", {background: true})).disconnect();
    await fails(sandbox.pause({mode: "full"}), Error, /no memory/);
    assert.equal(await sandbox.isRunning(), true);
    assert.deepEqual([await sandbox.pause(), await sandbox.betaPause({mode: "filesystem"})], [true, false]);
    assert.equal((await sandbox.getInfo()).state, "paused");
    assert.equal(await sandbox.isRunning(), false);
    assert.deepEqual(ids(await Sandbox.list({query: {state: ["paused"]}}).nextItems()), [sandbox.sandboxId]);

    await sandbox.connect({onResume: "reboot"});
    assert.equal((await sandbox.commands.run("cat kept; echo ' '$GIVEN")).stdout, "work still\n");
    assert.equal(await sandbox.files.exists("/tmp/lost"), false);
    assert.deepEqual(await sandbox.commands.list(), []);
    await sandbox.kill();
  });

  it("ends or pauses a sandbox whose time is up", async () => {
    const ending = await Sandbox.create({timeoutMs: 1000});
    const pausing = await Sandbox.create({timeoutMs: 1000, lifecycle: {onTimeout: "pause"}});
    await until(async () => !(await ending.isRunning()));
    await until(async () => (await pausing.getInfo()).state === "paused");
    assert.equal(await pausing.kill(), true);
  });

  it("says what it does not support", async () => {
    const sandbox = await Sandbox.create({timeoutMs: LONG});
    for (const call of [
      () => sandbox.createSnapshot(),
      () => sandbox.fork(),
      () => sandbox.updateNetwork({allowOut: ["example.test"]}),
      () => Sandbox.listSnapshots().nextItems(),
      () => Sandbox.deleteSnapshot("snapshot"),
      ...["create", "connect", "getInfo", "destroy"].map((name) => () => Volume[name]("volume")),
      () => Volume.list(),
      ...["create", "update"].map((name) => () => Secret[name]("secret", "value")),
      ...["getInfo", "exists", "destroy"].map((name) => () => Secret[name]("secret")),
      () => Secret.list().nextItems(),
      ...["build", "buildInBackground"].map((name) => () => Template[name](Template().fromTemplate("base"), "name")),
      () => Template.getBuildStatus({templateId: "base", buildId: "build"}),
      ...["exists", "aliasExists", "getTags"].map((name) => () => Template[name]("base")),
      ...["assignTags", "removeTags"].map((name) => () => Template[name]("base", "tag")),
      () => sandbox.getMcpToken(),
      () => Sandbox.create({lifecycle: {onTimeout: "pause", autoResume: true}}),
      () => Sandbox.create({network: {denyOut: ["192.0.2.1"]}}),
      () => Sandbox.create({network: {maskRequestHost: "example.test"}}),
      () => Sandbox.create({lifecycle: {onTimeout: {action: "pause", mode: "full"}}}),
      () => Sandbox.create({network: {allowPublicTraffic: true}}),
      () => Sandbox.create({idempotencyKey: "once"}),
      () => Sandbox.create({volumeMounts: {"/mnt": "volume"}}),
      () => Sandbox.create("base", {mcp: {duckduckgo: {}}}),
    ]) {
      await fails(call(), Error, /support/);
    }
    await fails(Sandbox.create({network: {dnsServers: ["192.0.2.1"]}}), Error, /dnsServers/);
    await fails(Sandbox.create("no-such-template"), Error, /no-such-template/);
    await fails(Sandbox.create({apiKey: `e2b_${"0".repeat(40)}`}), e2b.AuthenticationError);
    await sandbox.kill();
  });
});
