// The parts of the API's JSON that the pages read. /openapi.json has all of it.

export type Limit = number | "unlimited";

export interface Resource {
  id: string;
  kind: "stock" | "seats" | "counter" | "contest";
  title?: string;
  seq?: number;
  opens_at?: string;
  closes_at?: string;
  freeze_at?: string;
  paused?: boolean;
  public?: boolean;
  open_to_users?: boolean;
  capacity?: Limit;
  available?: Limit;
  held?: number;
  confirmed?: number;
  waiting?: number;
  value?: number;
  solves?: number;
  max_per_user?: Limit;
  hold_seconds?: number;
  price?: number;
  currency?: string;
  waitlist?: { limit: Limit };
  categories?: { name: string; available: Limit; price?: number }[];
}

export interface Claim {
  id: number;
  user: string;
  state: "waiting" | "held" | "confirmed" | "cancelled" | "expired";
  quantity: number;
  position?: number;
  category?: string;
  seats?: string[];
  total?: number;
  created_at: string;
  expires_at?: string;
}

export interface Answer {
  status: "accepted" | "waitlisted" | "queued" | "rejected";
  reason?: string;
  request_id?: string;
  ahead?: number;
  claim?: Claim;
  seats?: string[];
  challenges?: string[];
  value?: number;
  solve?: { first_blood?: boolean; points?: number };
}

export interface LedgerItem extends Answer {
  seq: number;
  at: string;
  user?: string;
  request: {
    type: string;
    by: string;
    quantity?: number;
    seats?: string[];
    amount?: number;
    team?: string;
    challenge?: string;
    flag?: string;
  };
}

export interface Seat {
  id: string;
  category?: string;
  price?: number;
  blocked?: boolean;
  state: "available" | "held" | "confirmed" | "blocked";
  claim?: number;
}

export interface SeatRow {
  section?: string;
  row?: string;
  states: string;
}

export interface Challenge {
  id: string;
  title?: string;
  description?: string;
  category?: string;
  value: number;
  solves: number;
  first_blood?: string;
  paused: boolean;
  requires: string[];
  solved?: boolean;
  locked?: boolean;
}

export interface Standing {
  pos: number;
  team: string;
  score: number;
  mileage: number;
  solves: number;
}

export interface Partition {
  partition: number;
  owner: string | null;
  lag: number | null;
  lag_seconds: number;
  rate: number;
  busiest: { resource: string }[];
  stopped: string | null;
}

/** Settings and schemas, whose shape the server checks. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = Record<string, any>;
