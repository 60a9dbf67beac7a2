// The answers of the admin API, as far as the console reads them. Times are RFC 3339, and rates are for a second.

export type Role = "viewer" | "steward" | "owner";
export interface Admin { name?: string; role: Role; anonymous?: boolean }

export interface Settings { capacity?: number; rate?: number; opens_at?: string; closes_at?: string }
export interface Overrides extends Settings { mode?: string; message?: string; message_in?: Record<string, string>; out_of_stock?: boolean }
export interface Lane { name: string; share: number; opens_at?: string; codes: number; waiting: number; joined: number; admitted: number; wait_seconds: number }
export interface Room {
  room: string; mode: string; limited_by: string;
  rate: number; opens_at?: string; closes_at?: string; emergency?: { rate: number; until: string };
  own_capacity: number; own_rate: number; seats?: number; configured: Settings; overrides: Overrides;
  waiting: number; standing: number; held: number; inside: number; presumed: number; joined: number; admitted: number; lanes?: Lane[];
  no_show_share: number; wait_seconds: number; oldest_wait_seconds: number;
  replicas: number; reachable: boolean; recovering: boolean; unknown?: boolean; idle: boolean; age_seconds?: number; clock_offset_seconds: number;
  challenge_failing?: boolean; redis_full?: boolean; unsaved?: string;
  template?: string; title?: string; created_at?: string; created_by?: string; unrouted?: boolean;
}
export interface DeletedRoom { room: string; deleted_at: string }
export interface Templates { templates: { name: string; capacity?: number; rate?: number }[]; names: string[]; max_rooms: number }
export interface InForce { replicas: number; behind: number; silent: number }
export interface Visitor { visitor: string; state: string; lane?: string; ahead?: number; expires?: string; ended?: string }
export interface HistoryEntry { at: string; by: string; action: string; values?: Record<string, unknown> }

export interface Waits { p50: number; p95: number }
export interface Report {
  sales: number; from: string; until: string; partial?: string;
  joined: number; admitted: number; completed: number; gave_up: number; in_line: number;
  wait_seconds?: Waits; held_back_seconds?: Record<string, number>;
  lanes?: { name: string; joined: number; admitted: number; gave_up: number; in_line: number; wait_seconds?: Waits }[];
}

export interface Reading { known: boolean; value: number; age_seconds: number; problem?: string }
export interface Workload {
  workload: string; unknown?: string; pods: number; reason: string; terms: Record<string, number> | null;
  partial: boolean; stale?: boolean; age_seconds: number;
  visitors: number; request_rate: number; held: number; oldest_held_seconds: number; in_flight: number; cold_start_seconds: number;
  ready?: Reading; guards: (Reading & { name: string; state: string; max: number })[] | null; share: number;
}
export interface Buffer {
  topic: string; problem?: string; backlog?: number; oldest_age_seconds?: number; drains?: number; halted?: string; lost?: number; age_seconds?: number;
  pace?: { seconds: number; accepted: number; finished: number }; paused?: boolean; rate?: number; despite?: number;
}
export interface DeadWrites {
  failed: number; in_doubt: number; unchecked?: boolean; age_seconds: number;
  latest: { receipt_start: string; state: string; status?: number; time: string; method: string; path: string }[];
}
export interface Status {
  replica: string; time: string; languages: string[]; degraded: { reason: string; detail: string }[]; workloads: Workload[]; buffers: Buffer[];
  origin: { seconds: number; responses: number; errors: number; failing: boolean };
  counters: Record<string, Record<string, number>>;
}
