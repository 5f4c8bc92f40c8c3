import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Two processes that arrive together both step back, so even one that will not wait tries a few times. */
const MIN_ATTEMPTS = 3;
const CLAIM = /^(?<machine>[0-9a-f]+)-(?<pid>\d+)-(?<started>\d*)-[0-9a-f]+$/;

export interface FolderLock {
  release(): void;
}

interface Holder {
  file: string;
  pid: number;
  /** False if it runs on another machine or in another container, where we cannot see whether it is alive. */
  local: boolean;
}

/**
 * Takes the lock that `folder` stands for, or says who holds it. Each contender adds a claim and then looks for
 * others, so of any two at least one sees the other. A claim lasts as long as its process: a heartbeat would stop
 * whenever PGlite blocks the event loop.
 */
export async function lockFolder(
  folder: string,
  timeoutSeconds: number,
  onWait: (holder: Holder) => void,
): Promise<FolderLock | Holder> {
  const machine = machineId();
  const claim = [machine, process.pid, processStatus(process.pid)?.started, randomBytes(6).toString('hex')].join('-');
  const release = () => {
    rmSync(join(folder, claim), { force: true });
  };
  const deadline = performance.now() + timeoutSeconds * 1000;
  mkdirSync(folder, { recursive: true });
  for (let attempt = 1; ; attempt++) {
    writeFileSync(join(folder, claim), '', { flag: 'wx' });
    const holder = findHolder(folder, claim, machine);
    if (!holder) return { release };
    release();
    if (attempt >= MIN_ATTEMPTS && performance.now() >= deadline) return holder;
    if (attempt === MIN_ATTEMPTS) onWait(holder);
    await sleep(10 + Math.random() * 60);
  }
}

function findHolder(folder: string, ownClaim: string, machine: string): Holder | undefined {
  for (const name of readdirSync(folder)) {
    const claim = CLAIM.exec(name)?.groups;
    if (!claim || name === ownClaim) continue;
    const holder = { file: join(folder, name), pid: Number(claim.pid), local: claim.machine === machine };
    if (!holder.local || isAlive(holder.pid, claim.started)) return holder;
    rmSync(holder.file, { force: true });
  }
  return undefined;
}

function isAlive(pid: number, started: string | undefined): boolean {
  const status = processStatus(pid);
  // The start time tells a process from a later one that got its id.
  if (status && started) return status.started === started && !status.zombie;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Containers may share a host name, but a process id means something only in its own namespace. */
function machineId(): string {
  const namespace = fromProc(() => readlinkSync('/proc/self/ns/pid')) ?? '';
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 12);
}

function processStatus(pid: number): { zombie: boolean; started?: string } | undefined {
  const stat = fromProc(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  // The program's name comes first, in parentheses, and may hold spaces.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && { zombie: fields[0] === 'Z', started: fields[19] };
}

/** Only Linux has /proc, and it may hide other users' processes. */
function fromProc(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
