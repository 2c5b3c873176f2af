"""The store's tables. A change to them is one more migration; those before it never change."""

from __future__ import annotations

# Migration n takes a store of version n to version n + 1. Times are UTC.
MIGRATIONS: tuple[str, ...] = (
    """
    create table dbt_bcp_format (version integer not null);
    insert into dbt_bcp_format values (0);

    create sequence analysis_ids;
    create table analyses (
        analysis_id bigint not null,
        project varchar not null,
        created_at timestamp not null,
        fingerprint varchar not null
    );
    create table nodes (
        analysis_id bigint not null,
        unique_id varchar not null,
        label varchar not null,
        resource_type varchar not null
    );
    create table edges (
        analysis_id bigint not null,
        parent varchar not null,
        child varchar not null
    );
    create table rules (
        analysis_id bigint not null,
        name varchar not null,
        node varchar not null,
        rule varchar not null,
        severity varchar not null,
        strength varchar not null,
        origins varchar[] not null,
        sql varchar not null
    );
    create table statuses (
        analysis_id bigint not null,
        unique_id varchar not null,
        name varchar not null,
        status varchar not null,
        reason varchar not null
    );

    create sequence run_ids;
    create table runs (
        run_id bigint not null,
        analysis_id bigint not null,
        project varchar not null,
        target varchar not null,
        started_at timestamp not null,
        seconds double not null,
        selection varchar,
        outcome varchar not null,
        passed integer not null,
        failed integer not null,
        errors integer not null,
        skipped integer not null
    );
    create table results (
        run_id bigint not null,
        name varchar not null,
        node varchar not null,
        label varchar not null,
        rule varchar not null,
        severity varchar not null,
        status varchar not null,
        failures bigint,
        is_key boolean not null,
        message varchar,
        row_window varchar,
        tests varchar[] not null,
        models varchar[] not null,
        exposures varchar[] not null,
        handlers varchar[] not null,
        handler_errors varchar[] not null,
        quarantine varchar,
        failing_since timestamp
    );
    create table exceptions (
        run_id bigint not null,
        name varchar not null,
        node varchar not null,
        ordinal integer not null,
        data json not null
    );

    create table scenarios (
        name varchar not null,
        document varchar not null,
        saved_at timestamp not null
    );
    """,
    """
    create sequence trace_ids;
    create table traces (
        trace_id bigint not null,
        project varchar not null,
        target varchar not null,
        started_at timestamp not null,
        seconds double not null,
        queries integer not null
    );
    create table failures (
        trace_id bigint not null,
        unique_id varchar not null,
        name varchar not null,
        count bigint,
        raised varchar,
        stopped varchar
    );
    create table causes (
        trace_id bigint not null,
        node varchar not null,
        label varchar not null,
        reason varchar not null,
        count bigint not null,
        rows json not null,
        query varchar not null,
        path varchar[] not null,
        owners varchar[] not null,
        is_superset boolean not null,
        is_sampled boolean not null,
        stopped varchar,
        row_window varchar,
        file varchar,
        line integer,
        explains varchar[] not null
    );
    """,
)
