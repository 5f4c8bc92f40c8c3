import { randomBytes } from 'node:crypto';
import { runInContext } from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';
import pg from 'pg';

/** None that Jest's fake timers replace. */
const BUILT_INS = `Array, ArrayBuffer, BigInt, Boolean, Buffer, DataView, Error, Float64Array, Int32Array, JSON, Map, Math,
  Number, Object, Promise, Reflect, RegExp, Set, String, Symbol, Uint8Array, Uint16Array, Uint32Array, WeakMap`;

/** Unset unless the global setup started a server. A database that the user named is used as it is. */
const throwawayServer = () => process.env.SCD_TEST_SERVER;

async function administer(statement) {
  const client = new pg.Client({ connectionString: throwawayServer(), ssl: false });
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

export default class Environment extends TestEnvironment {
  #database = `file_${randomBytes(6).toString('hex')}`;

  async setup() {
    await super.setup();
    // In Jest's sandbox each read of a global goes through a proxy, which is slow in code that calls `Math.imul` for
    // every byte. A constant of the sandbox's script scope is found first.
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.getVmContext());
    if (!throwawayServer()) return;
    // In one database the tests' tables would add up to gigabytes, and slow every scan of the catalog.
    await administer(`CREATE DATABASE ${this.#database}`);
    this.global.process.env.SCD_TEST_URL = new URL(this.#database, throwawayServer()).href;
  }

  async teardown() {
    if (throwawayServer()) await administer(`DROP DATABASE IF EXISTS ${this.#database} WITH (FORCE)`);
    await super.teardown();
  }
}
