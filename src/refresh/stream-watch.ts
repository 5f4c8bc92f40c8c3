import type { Bookmarks } from './bookmarks.js';

/** A tap may make up a version for each record, or for each parent of a child stream. */
const MAX_VERSIONS = 1000;

/** Follows the order of one stream's messages, which is all that tells a finished extract from a cut one. */
export class StreamWatch {
  sentRecord = false;
  /** The version of the latest ACTIVATE_VERSION. */
  activated: string | undefined;
  /** The latest ACTIVATE_VERSION is closing, unless a record comes before the next STATE. */
  closing = false;
  #recordSinceSchema = false;
  #reopened = false;
  #began = { fromBookmark: false, fromOpeningState: false };
  #recordVersion: string | undefined;
  readonly #recordVersions = new Set<string>();
  readonly #namedVersions = new Set<string>();

  constructor(
    readonly stream: string,
    readonly bookmarks: Bookmarks,
  ) {
    bookmarks.noteStream(stream);
  }

  noteSchema(): void {
    this.#recordSinceSchema = false;
  }

  noteRecord(activateVersion: string | undefined): void {
    if (!this.sentRecord) {
      const fromBookmark = this.beganFromBookmark;
      this.#began = {
        fromBookmark,
        fromOpeningState: fromBookmark && this.bookmarks.hadPositionAtOpening(this.stream),
      };
      this.bookmarks.noteRecord();
      this.sentRecord = true;
    }
    if (this.closing) this.#reopened = true;
    this.closing = false;
    this.#recordSinceSchema = true;
    if (activateVersion !== this.#recordVersion && activateVersion !== undefined) {
      this.#recordVersion = activateVersion;
      if (!this.#namedVersions.has(activateVersion) && this.#recordVersions.size < MAX_VERSIONS)
        this.#recordVersions.add(activateVersion);
    }
  }

  noteActivateVersion(activateVersion: string): void {
    this.activated = activateVersion;
    this.#namedVersions.add(activateVersion);
    if (this.#namedVersions.size > MAX_VERSIONS) this.#namedVersions.delete(this.#namedVersions.values().next().value!);
    this.#recordVersions.delete(activateVersion);
    if (this.#recordSinceSchema) this.closing = true;
    else if (this.sentRecord) this.#reopened = true;
  }

  get beganFromBookmark(): boolean {
    return this.sentRecord ? this.#began.fromBookmark : this.bookmarks.hasPosition(this.stream);
  }

  get beganFromOpeningState(): boolean {
    return this.#began.fromOpeningState;
  }

  get isChild(): boolean {
    return this.#reopened || this.bookmarks.hadPartitions(this.stream);
  }

  get activateVersion(): string | undefined {
    return this.#recordVersion ?? this.activated;
  }

  get hasUnnamedVersion(): boolean {
    return this.#recordVersions.size > 0;
  }
}
