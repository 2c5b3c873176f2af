--
-- PostgreSQL database dump
--

\restrict fJ9MkTxAOpL0Xutajh8gaPCNnSVxDHj4WMZiye7yHq5Cadba1GgwhkQaH6zKRmB

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

DROP DATABASE IF EXISTS ex;
--
-- Name: ex; Type: DATABASE; Schema: -; Owner: postgres
--

CREATE DATABASE ex WITH TEMPLATE = template0 ENCODING = 'UTF8' LOCALE_PROVIDER = libc LOCALE = 'C';


ALTER DATABASE ex OWNER TO postgres;

\unrestrict fJ9MkTxAOpL0Xutajh8gaPCNnSVxDHj4WMZiye7yHq5Cadba1GgwhkQaH6zKRmB
\connect ex
\restrict fJ9MkTxAOpL0Xutajh8gaPCNnSVxDHj4WMZiye7yHq5Cadba1GgwhkQaH6zKRmB

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: billing; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA billing;


ALTER SCHEMA billing OWNER TO postgres;

--
-- Name: citext; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public;


--
-- Name: EXTENSION citext; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION citext IS 'data type for case-insensitive character strings';


--
-- Name: Kind; Type: TYPE; Schema: billing; Owner: postgres
--

CREATE TYPE billing."Kind" AS ENUM (
    'a',
    'it''s'
);


ALTER TYPE billing."Kind" OWNER TO postgres;

--
-- Name: pair; Type: TYPE; Schema: public; Owner: postgres
--

CREATE TYPE public.pair AS (
	a integer,
	b text
);


ALTER TYPE public.pair OWNER TO postgres;

--
-- Name: posint; Type: DOMAIN; Schema: public; Owner: postgres
--

CREATE DOMAIN public.posint AS integer
	CONSTRAINT posint_check CHECK ((VALUE > 0));


ALTER DOMAIN public.posint OWNER TO postgres;

--
-- Name: f(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.f() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ begin drop table u; return new; end $$;


ALTER FUNCTION public.f() OWNER TO postgres;

--
-- Name: g(integer); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.g(a integer) RETURNS integer
    LANGUAGE sql
    BEGIN ATOMIC
 SELECT 1;
 SELECT
         CASE
             WHEN (a > 0) THEN 1
             ELSE NULL::integer
         END AS "case";
END;


ALTER FUNCTION public.g(a integer) OWNER TO postgres;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: Invoice; Type: TABLE; Schema: billing; Owner: postgres
--

CREATE TABLE billing."Invoice" (
    id bigint NOT NULL,
    kind billing."Kind" DEFAULT 'a'::billing."Kind" NOT NULL,
    tags text[] DEFAULT '{}'::text[],
    e public.citext COLLATE pg_catalog."C",
    n public.posint,
    p public.pair,
    at timestamp(3) with time zone DEFAULT now(),
    d double precision,
    i interval day to second,
    twice bigint GENERATED ALWAYS AS ((id * 2)) STORED,
    "check" integer,
    "primary" bit varying(4),
    r tstzrange,
    state character varying(9),
    CONSTRAINT "Invoice_state_check" CHECK (((state)::text = ANY ((ARRAY['x'::character varying, 'y'::character varying])::text[])))
);


ALTER TABLE billing."Invoice" OWNER TO postgres;

--
-- Name: Invoice_id_seq; Type: SEQUENCE; Schema: billing; Owner: postgres
--

ALTER TABLE billing."Invoice" ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME billing."Invoice_id_seq"
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: ev; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.ev (
    id integer NOT NULL,
    at date NOT NULL
)
PARTITION BY RANGE (at);


ALTER TABLE public.ev OWNER TO postgres;

--
-- Name: ev_1; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.ev_1 (
    id integer NOT NULL,
    at date NOT NULL
);


ALTER TABLE public.ev_1 OWNER TO postgres;

--
-- Name: kid; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.kid (
    x integer
)
INHERITS (billing."Invoice");


ALTER TABLE public.kid OWNER TO postgres;

--
-- Name: mv; Type: MATERIALIZED VIEW; Schema: public; Owner: postgres
--

CREATE MATERIALIZED VIEW public.mv AS
 SELECT 1 AS one
  WITH NO DATA;


ALTER TABLE public.mv OWNER TO postgres;

--
-- Name: u; Type: TABLE; Schema: public; Owner: postgres
--

CREATE UNLOGGED TABLE public.u (
    a integer,
    t text
)
WITH (fillfactor='70');


ALTER TABLE public.u OWNER TO postgres;

--
-- Name: COLUMN u.a; Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON COLUMN public.u.a IS 'x; y';


--
-- Name: v; Type: VIEW; Schema: public; Owner: postgres
--

CREATE VIEW public.v AS
 SELECT u.a,
    u.t AS tt
   FROM public.u;


ALTER TABLE public.v OWNER TO postgres;

--
-- Name: ev_1; Type: TABLE ATTACH; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.ev ATTACH PARTITION public.ev_1 FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');


--
-- Name: kid kind; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.kid ALTER COLUMN kind SET DEFAULT 'a'::billing."Kind";


--
-- Name: kid tags; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.kid ALTER COLUMN tags SET DEFAULT '{}'::text[];


--
-- Name: kid at; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.kid ALTER COLUMN at SET DEFAULT now();


--
-- Data for Name: Invoice; Type: TABLE DATA; Schema: billing; Owner: postgres
--

COPY billing."Invoice" (id, kind, tags, e, n, p, at, d, i, "check", "primary", r, state) FROM stdin;
\.


--
-- Data for Name: ev_1; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.ev_1 (id, at) FROM stdin;
\.


--
-- Data for Name: kid; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.kid (id, kind, tags, e, n, p, at, d, i, "check", "primary", r, state, x) FROM stdin;
\.


--
-- Data for Name: u; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.u (a, t) FROM stdin;
\N	it's; drop table x
\.


--
-- Name: Invoice_id_seq; Type: SEQUENCE SET; Schema: billing; Owner: postgres
--

SELECT pg_catalog.setval('billing."Invoice_id_seq"', 1, false);


--
-- Name: Invoice Invoice_n_key; Type: CONSTRAINT; Schema: billing; Owner: postgres
--

ALTER TABLE ONLY billing."Invoice"
    ADD CONSTRAINT "Invoice_n_key" UNIQUE NULLS NOT DISTINCT (n) DEFERRABLE;


--
-- Name: Invoice Invoice_pkey; Type: CONSTRAINT; Schema: billing; Owner: postgres
--

ALTER TABLE ONLY billing."Invoice"
    ADD CONSTRAINT "Invoice_pkey" PRIMARY KEY (id);


--
-- Name: Invoice Invoice_r_excl; Type: CONSTRAINT; Schema: billing; Owner: postgres
--

ALTER TABLE ONLY billing."Invoice"
    ADD CONSTRAINT "Invoice_r_excl" EXCLUDE USING gist (r WITH &&);


--
-- Name: ev ev_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.ev
    ADD CONSTRAINT ev_pkey PRIMARY KEY (id, at);


--
-- Name: ev_1 ev_1_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.ev_1
    ADD CONSTRAINT ev_1_pkey PRIMARY KEY (id, at);


--
-- Name: u_lower_idx; Type: INDEX; Schema: public; Owner: postgres
--

CREATE UNIQUE INDEX u_lower_idx ON public.u USING btree (lower(t)) WHERE (a IS NOT NULL);


--
-- Name: ev_1_pkey; Type: INDEX ATTACH; Schema: public; Owner: postgres
--

ALTER INDEX public.ev_pkey ATTACH PARTITION public.ev_1_pkey;


--
-- Name: u tr; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER tr BEFORE INSERT ON public.u FOR EACH ROW EXECUTE FUNCTION public.f();


--
-- Name: u u_a_fkey; Type: FK CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.u
    ADD CONSTRAINT u_a_fkey FOREIGN KEY (a) REFERENCES billing."Invoice"(id) ON DELETE SET NULL;


--
-- Name: u po; Type: POLICY; Schema: public; Owner: postgres
--

CREATE POLICY po ON public.u USING (true);


--
-- Name: u; Type: ROW SECURITY; Schema: public; Owner: postgres
--

ALTER TABLE public.u ENABLE ROW LEVEL SECURITY;

--
-- Name: TABLE u; Type: ACL; Schema: public; Owner: postgres
--

GRANT SELECT ON TABLE public.u TO PUBLIC;


--
-- Name: mv; Type: MATERIALIZED VIEW DATA; Schema: public; Owner: postgres
--

REFRESH MATERIALIZED VIEW public.mv;


--
-- PostgreSQL database dump complete
--

\unrestrict fJ9MkTxAOpL0Xutajh8gaPCNnSVxDHj4WMZiye7yHq5Cadba1GgwhkQaH6zKRmB

