BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE channel_names (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_channel_names PRIMARY KEY (cluster, name)
);
CREATE TABLE clusters (
	cluster TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	holder TEXT NOT NULL, 
	epoch INTEGER NOT NULL, 
	scanned BOOLEAN NOT NULL, 
	digest_date DATE, 
	lease_until DATETIME, 
	digested_until DATETIME, 
	blind_since DATETIME, 
	paused_until DATETIME, 
	CONSTRAINT pk_clusters PRIMARY KEY (cluster)
);
INSERT INTO "clusters" VALUES('default','2026-03-02 10:00:00.000000','',2,1,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE disruptions (
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	uid TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	node TEXT NOT NULL, 
	owner_kind TEXT NOT NULL, 
	owner_name TEXT NOT NULL, 
	preemptor_namespace TEXT NOT NULL, 
	preemptor_name TEXT NOT NULL, 
	at DATETIME NOT NULL, labels JSON, 
	CONSTRAINT pk_disruptions PRIMARY KEY (cluster, namespace, name, uid)
);
CREATE TABLE gone_nodes (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	node TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_gone_nodes PRIMARY KEY (cluster, name)
);
CREATE TABLE incident_log (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	incident_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	change TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	pods INTEGER NOT NULL, 
	CONSTRAINT fk_incident_log_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE
);
INSERT INTO "incident_log" VALUES(1,'default',5,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(2,'default',4,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(3,'default',3,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(4,'default',2,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(5,'default',1,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(6,'default',5,'2026-03-02 10:06:01.250000','acknowledged','cpu',1);
INSERT INTO "incident_log" VALUES(7,'default',2,'2026-03-02 10:06:01.250000','cleared','cpu',0);
INSERT INTO "incident_log" VALUES(8,'default',2,'2026-03-02 10:08:05.000000','resolved','cpu',0);
CREATE TABLE incidents (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	acknowledged_by TEXT NOT NULL, 
	stage TEXT NOT NULL, 
	outcome TEXT, 
	facts TEXT NOT NULL, 
	told TEXT NOT NULL, 
	announced BOOLEAN NOT NULL, 
	since DATETIME NOT NULL, 
	clock DATETIME NOT NULL, 
	excused_at DATETIME, 
	opened_at DATETIME, 
	clear_since DATETIME, 
	resolved_at DATETIME, 
	refreshed_at DATETIME, 
	reminded_at DATETIME, 
	muted_until DATETIME
);
INSERT INTO "incidents" VALUES(1,'default','lab','Deployment','notebook','CBROKEN','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":9000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-notebook-v1-0"],"worst":3,"revision":"v1"}','{"causes":["cpu"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:11:01.250000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(2,'default','shop','Deployment','gone','CALERTS','','resolved','removed','{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}.","facts":{"asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":9000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-gone-v1-0"]}','{"causes":["cpu"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000','2026-03-02 10:06:01.250000','2026-03-02 10:08:05.000000','2026-03-02 10:05:00.000000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(3,'default','shop','Deployment','web','CALERTS','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":9000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-web-v1-0"],"worst":3,"revision":"v1"}','{"causes":["cpu"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:11:01.250000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(4,'default','shop','StatefulSet.apps.kruise.io','db','CALERTS','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":9000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-db-0"],"worst":3}','{"causes":["cpu"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:11:01.250000','2026-03-02 10:05:00.000000','2026-03-02 11:06:01.250000');
INSERT INTO "incidents" VALUES(5,'default','team','Deployment','api','CTEAM','UCLICKER','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"No {node} has {asked} free: all of it is taken{idle}.","facts":{"node":"node","asked":{"type":"amount","resource":"cpu","value":1000,"named":true},"best":"w2","most":{"type":"amount","resource":"cpu","value":0},"total":{"type":"amount","resource":"cpu","value":0},"count":{"type":"count","number":2,"one":"node","many":"nodes"},"idle":""}},"pods":1,"evidence":[{"type":"phrase","template":"The largest on {node}: {pods}.","facts":{"node":"w2","pods":{"type":"listing","items":[{"type":"phrase","template":"{pod} ({held})","facts":{"pod":{"type":"ref","kind":"Pod","namespace":"shop","name":"hog-w2"},"held":{"type":"amount","resource":"cpu","value":4000,"named":true}}}]}}}],"advice":[{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"like {node}","facts":{"node":"w1"}}],"separator":" "}}}]}}},"actor":"platform","verified":true,"room":{"placed":1,"wanted":1}}],"root_cause":{"kind":"pool-full","headline":{"type":"phrase","template":"{owner} needs more nodes","facts":{"owner":{"type":"phrase","template":"the cluster"}}}}}],"uids":["Pod-api-v1-0"],"team_keeps":"pool:","worst":3,"revision":"v1"}','{"causes":["cpu"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:11:01.250000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(6,'default','shop','Deployment','young','','','watching',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"gated","summary":{"type":"phrase","template":"The pod is held back on purpose, by the scheduling gate {gates}.","facts":{"gates":{"type":"listing","items":[{"type":"code","text":"example.com/wait"}]}}},"pods":1,"evidence":[{"type":"phrase","template":"It would not fit now either. {why}","facts":{"why":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}}}}],"advice":[{"text":{"type":"phrase","template":"ask what set the gate why it has not removed it"}}]}],"uids":["Pod-young-v1-0"],"queued_until":"2026-03-02T10:13:01.250000Z","worst":3}','{}',0,'2026-03-02 10:11:01.000000','2026-03-02 10:11:01.000000','2026-03-02 10:13:01.250000',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE mutes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	until DATETIME NOT NULL
);
INSERT INTO "mutes" VALUES(1,'default','shop','StatefulSet.apps.kruise.io','db','','UCLICKER','','2026-03-02 11:06:01.250000');
INSERT INTO "mutes" VALUES(2,'default','shop','StatefulSet.apps.kruise.io','cache','','UASKER','planned work','2026-03-16 10:06:01.250000');
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	marker TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	parent_id INTEGER, 
	wanted INTEGER NOT NULL, 
	urgent INTEGER NOT NULL, 
	delivered INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	attempted_at DATETIME, 
	delivered_at DATETIME, 
	not_before DATETIME, 
	joined_at DATETIME, 
	CONSTRAINT fk_outbox_parent_id FOREIGN KEY(parent_id) REFERENCES outbox (id) ON DELETE CASCADE, 
	CONSTRAINT uq_outbox_cluster_key UNIQUE (cluster, "key")
);
INSERT INTO "outbox" VALUES(1,'default','alert:fcfd178daf5f4e15b5bf1a20f6bf44d9','CTEAM','4ad276f07b63440487261f77e4d02e6d','CTEAM','1','alert','{"mention":"STEAM"}',NULL,4,2,4,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:12:05.000000',NULL,NULL);
INSERT INTO "outbox" VALUES(2,'default','alert:13834f953f9949dfa383bd72bce8d99d','CALERTS','2d8745a5ae1b45c4b5515f4a758d7e10','CALERTS','2','alert','{"mention":"SPLATFORM"}',NULL,4,2,4,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:12:06.250000',NULL,NULL);
INSERT INTO "outbox" VALUES(3,'default','alert:1ff8399328684099aca3603bbbec982b','CALERTS','0a548ea4e594498da865ead327d5bcdf','CALERTS','3','alert','{"mention":"SPLATFORM"}',NULL,3,1,3,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:12:03.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(4,'default','alert:333ee79954014e409f79064a4413105d','CALERTS','665ac9eadbb24dccb34c663c13df4fcc','CALERTS','4','alert','{"mention":"SPLATFORM"}',NULL,3,3,3,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:08:05.000000',NULL,NULL);
INSERT INTO "outbox" VALUES(5,'default','alert:d493ad7abbd045d6bef85f906268a140','CBROKEN','b9f0439c1484403093eee2fe18c1e9c5','','','alert','{}',NULL,3,1,0,4,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:15:31.250000',NULL);
INSERT INTO "outbox" VALUES(6,'default','broken:CBROKEN:2026-03-02','CALERTS','27df44370d8b40159c7baca1340a40cb','CALERTS','5','broken-channel','{"channel":"CBROKEN","error":"not_in_channel"}',NULL,2,1,2,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:11:32.500000',NULL,NULL);
CREATE TABLE outbox_incidents (
	message_id INTEGER NOT NULL, 
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	CONSTRAINT pk_outbox_incidents PRIMARY KEY (message_id, incident_id, cluster), 
	CONSTRAINT fk_outbox_incidents_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE, 
	CONSTRAINT fk_outbox_incidents_message_id FOREIGN KEY(message_id) REFERENCES outbox (id) ON DELETE CASCADE
);
INSERT INTO "outbox_incidents" VALUES(1,5,'default');
INSERT INTO "outbox_incidents" VALUES(2,4,'default');
INSERT INTO "outbox_incidents" VALUES(3,3,'default');
INSERT INTO "outbox_incidents" VALUES(4,2,'default');
INSERT INTO "outbox_incidents" VALUES(5,1,'default');
CREATE TABLE replicas (
	cluster TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	sighted BOOLEAN NOT NULL, 
	CONSTRAINT pk_replicas PRIMARY KEY (cluster, holder)
);
CREATE TABLE reported_pods (
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	uid TEXT NOT NULL, 
	name TEXT NOT NULL, 
	CONSTRAINT pk_reported_pods PRIMARY KEY (incident_id, cluster, uid), 
	CONSTRAINT fk_reported_pods_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE
);
INSERT INTO "reported_pods" VALUES(5,'default','Pod-api-v1-0','api-v1-0');
INSERT INTO "reported_pods" VALUES(4,'default','Pod-db-0','db-0');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-0','web-v1-0');
INSERT INTO "reported_pods" VALUES(2,'default','Pod-gone-v1-0','gone-v1-0');
INSERT INTO "reported_pods" VALUES(1,'default','Pod-notebook-v1-0','notebook-v1-0');
CREATE TABLE seen_events (
	cluster TEXT NOT NULL, 
	event_id TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_seen_events PRIMARY KEY (cluster, event_id)
);
CREATE INDEX ix_disruptions_cluster_at ON disruptions (cluster, at);
CREATE INDEX ix_incidents_cluster_namespace_name ON incidents (cluster, namespace, name);
CREATE INDEX ix_incidents_cluster_resolved_at ON incidents (cluster, resolved_at);
CREATE INDEX ix_outbox_cluster_created_at ON outbox (cluster, created_at);
CREATE INDEX ix_outbox_parent_id ON outbox (parent_id);
CREATE INDEX ix_incident_log_incident_id ON incident_log (incident_id);
CREATE INDEX ix_outbox_incidents_incident_id ON outbox_incidents (incident_id);
CREATE INDEX ix_reported_pods_cluster_name ON reported_pods (cluster, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',6);
INSERT INTO "sqlite_sequence" VALUES('incident_log',8);
INSERT INTO "sqlite_sequence" VALUES('outbox',6);
INSERT INTO "sqlite_sequence" VALUES('mutes',2);
COMMIT;
