/** The part of pino that the loader uses. Neither fields nor messages may hold a secret or a record value. */
export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export const silentLog: Log = { info: () => undefined, warn: () => undefined };
