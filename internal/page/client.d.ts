export type Answer = {
    state: "challenge" | "early" | "waiting" | "admitted" | "lapsed" | "closed" | "busy" | "reconnecting";
    /**
     * How many are ahead. While reconnecting, it is the last that was known.
     */
    ahead?: number;
    /**
     * The likely wait.
     */
    eta_seconds?: number;
    /**
     * The shortest and the longest likely wait, in seconds.
     */
    eta_range?: [number, number];
    /**
     * How long it is until the line opens.
     */
    opens_in_seconds?: number;
    /**
     * When the line opens, in RFC 3339.
     */
    opens_at?: string;
    /**
     * The line could not give the visitor a place yet.
     */
    no_place?: boolean;
    /**
     * That is because the visitor's address holds all the places that it may.
     */
    crowded?: boolean;
    /**
     * The lane in which a code has bought the place.
     */
    lane?: string;
    /**
     * The line is closed because the sale is sold out.
     */
    sold_out?: boolean;
    /**
     * How much of a proof of work is done, from 0 to 1.
     */
    progress?: number;
    /**
     * Nobody is being admitted.
     */
    paused?: boolean;
    /**
     * The operator's message, as plain text.
     */
    message?: string;
    /**
     * The visitor's name, for support.
     */
    reference?: string;
    /**
     * Why the state is busy or reconnecting: a Seawall-Reason, "network" or "challenge_failed".
     */
    reason?: string;
    /**
     * How long it is until the next poll.
     */
    poll_seconds?: number;
    ticket?: string;
    token?: string;
};
export type RoomOptions = {
    /**
     * Where Seawall is. By default, that is where this file came from.
     */
    origin?: string;
    /**
     * Is called after each poll, even one that failed.
     */
    onUpdate?: (answer: Answer) => void;
    /**
     * Gives the login token, if there is one.
     */
    bearer?: () => string | null | undefined | Promise<string | null | undefined>;
    /**
     * Gives the visitor's presale code, if there is one. It is asked before each poll.
     */
    code?: () => string | null | undefined;
    /**
     * Where a challenge shows its progress or its widget. By default, a widget floats over the page.
     */
    challengeElement?: HTMLElement;
    /**
     * Stops all waiting and sending for good, and keeps the place.
     */
    signal?: AbortSignal;
};
export type Receipt = {
    /**
     * The write's ID, for support.
     */
    receipt: string;
    /**
     * Where the receipt is.
     */
    url: string;
    state: "queued" | "unknown" | "reconnecting" | "done" | "failed" | "in_doubt";
};
export type FetchOptions = {
    /**
     * Is called when the buffer has stored the write, and whenever its state changes.
     */
    onReceipt?: (receipt: Receipt) => void;
};
export type Reason = "closed" | "lapsed" | "login_required" | "code_required" | "code_invalid" | "not_found" | "left" | "account_changed" | "ended" | "unavailable";
export type Outcome = "answered" | "queued" | "not_sent" | "unknown";
/** Says why a call cannot go on. */
export declare class RoomError extends Error {
    /** @type {Reason} */
    reason: Reason;
    /** @param {Reason} reason @param {{cause?: unknown}} [options] */
    constructor(reason: Reason, options?: {
        cause?: unknown;
    });
}
/**
 * Says what became of a request: the origin has answered it, the buffer still holds it, it was
 * certainly not sent, or nobody knows. Only after not_sent is it safe to send an order again.
 * @param {unknown} result the response of Room.fetch, or the error that it threw
 * @returns {Outcome}
 */
export declare function outcomeOf(result: unknown): Outcome;
/** One visitor's way into a waiting room. */
export declare class Room {
    #private;
    /** @param {string} name @param {RoomOptions} [options] */
    constructor(name: string, options?: RoomOptions);
    /**
     * Like fetch, with the token. If Seawall refuses the request for lack of a seat, this waits in
     * line and then sends it. If the buffer stores it, this waits for the origin's answer.
     * Give the response or the error to outcomeOf to learn what happened.
     * @param {RequestInfo | URL} resource
     * @param {RequestInit & FetchOptions} [init]
     * @returns {Promise<Response>}
     */
    fetch(resource: RequestInfo | URL, init?: RequestInit & FetchOptions): Promise<Response>;
    /**
     * Waits in line, unless Seawall confirms that the visitor has a seat already.
     * @returns {Promise<string>} the token
     */
    enter(): Promise<string>;
    /**
     * Gives up the place or the seat, and cancels the calls that are waiting in any tab. If Seawall
     * does not confirm that the seat is free, this keeps the token and throws, and can be called again.
     * @returns {Promise<void>}
     */
    leave(): Promise<void>;
    /**
     * Asks for how long the session can still go on if the visitor stays active. Asking does not count as activity.
     * @returns {Promise<number | null>} the seconds, which are 0 without a session, or null if no end is in sight
     */
    timeLeft(): Promise<number | null>;
}
