// The replies of the REST API, as far as the console reads them. Package api defines them.

/** A number that a double would change, kept as it was written. */
interface RawJSON { readonly rawJSON: string }
interface JSON {
  rawJSON(text: string): RawJSON;
  isRawJSON(value: unknown): value is RawJSON;
}

type State = "queued" | "running" | "succeeded" | "failed" | "cancelled";
type Params = Record<string, unknown>;
interface List<T> { items: T[]; next: string | null }

interface Cluster { id: string; settled: boolean; nodes: Member[]; partitions: Partition[] }
interface Member {
  id: string; name: string; http: string; gossip: string; zone?: string;
  state: "alive" | "leaving" | "left" | "failed"; weight: number | RawJSON; owns: number; holds: number; disk_low?: boolean;
}
interface Partition { id: number; owner: string | null; replicas: string[]; move?: string; waits_for?: string[] }
interface Stats { jobs: Record<State, number>; runnable: number; accepted: number }

interface Job {
  id: string; kind: string; state: State; partition: number; partition_code: string | null; node: string | null;
  feed?: string; attempts: number; result: unknown; error: string | null; created_at?: string; due_at?: string; ended_at?: string;
}

interface Pipeline {
  name: string; version: number; updated_at: string; definition?: string; description?: string; source?: string;
  params?: { name: string; type?: string; default?: unknown; required: boolean; description?: string }[];
  schedule?: { cron: string; timezone: string; paused: boolean; next_at: string | null; error: string | null };
  watermark?: { params: Params; field?: string; value: string | null; feed?: string; updated_at: string | null };
  runs: Feed[];
}

interface RecordCounts { read: number; added?: number; filtered: number; rejected: number; pending: number; delivered: number }
interface Feed {
  id: string; pipeline: string; version: number; params: Params; state: State; partition: number; partition_code: string;
  node: string; pages: number; requests: number; max_requests: number | RawJSON; records: RecordCounts;
  targets: { kind: string; location?: string; state: State; records: RecordCounts; error: string | null }[] | null;
  violations: { rule: string; count: number }[];
  parent?: string; part?: number; children?: { total: number; succeeded: number; failed: number };
  window?: { from: string | null; to: string | null; backfill: boolean };
  replay_of?: string; replayed_by?: string; progress?: { done: number; total: number }; warnings?: string[];
  error: string | null; created_at: string; started_at: string | null; ended_at: string | null;
}
interface Violation {
  id: string; rule: string; field: string; message: string; record: unknown;
  position: { file?: string; page?: number; row: number };
}

interface Table { name: string; schema: Record<string, string>; read_only?: boolean }
interface QueryHead { columns: string[] | null; types: string[] | null }
interface QueryEnd { partitions: number; changed?: number; error?: { status: number; detail: string } }
