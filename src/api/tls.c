#include "api/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DAY_S = 86400, LIFETIME_DAYS = 3650, SERIAL_SIZE = 16 };

struct tls {
    gnutls_certificate_credentials_t credentials;
    bool knows_clients;
    unsigned holders;
};

static int load_files(struct tls *tls, const char *certificate, const char *key,
                      const char *client_ca, struct error *error)
{
    const char *paths[] = {certificate, key, client_ca};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        if (paths[i] != NULL && access(paths[i], R_OK) < 0) {
            return error_set(error, -EIO, "cannot read %s: %m", paths[i]);
        }
    }
    int rc = gnutls_certificate_set_x509_key_file(tls->credentials, certificate, key,
                                                  GNUTLS_X509_FMT_PEM);
    if (rc < 0) {
        return error_set(error, -EINVAL, "%s and %s are not a certificate and its key, in PEM: %s",
                         certificate, key, gnutls_strerror(rc));
    }
    if (client_ca != NULL && gnutls_certificate_set_x509_trust_file(tls->credentials, client_ca,
                                                                    GNUTLS_X509_FMT_PEM) <= 0) {
        return error_set(error, -EINVAL, "%s has no certificate in PEM", client_ca);
    }
    return 0;
}

int tls_load(const char *certificate, const char *key, const char *client_ca, struct tls **result,
             struct error *error)
{
    struct tls *tls = xmemdup(&(struct tls){NULL, client_ca != NULL, 1}, sizeof(*tls));
    if (gnutls_certificate_allocate_credentials(&tls->credentials) < 0) {
        abort();
    }
    int rc = load_files(tls, certificate, key, client_ca, error);
    if (rc < 0) {
        tls_release(tls);
    } else {
        *result = tls;
    }
    return rc;
}

void tls_release(struct tls *tls)
{
    if (tls != NULL && --tls->holders == 0) {
        gnutls_certificate_free_credentials(tls->credentials);
        free(tls);
    }
}

struct tls *tls_serve(struct tls *tls, gnutls_session_t session)
{
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials);
    gnutls_certificate_server_set_request(session, tls->knows_clients ? GNUTLS_CERT_REQUEST
                                                                      : GNUTLS_CERT_IGNORE);
    tls->holders++;
    return tls;
}

void tls_client_name(gnutls_session_t session, char *name, size_t room)
{
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned count = 0, faults = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
    gnutls_x509_crt_t certificate;
    name[0] = '\0';
    if (chain == NULL || count == 0 ||
        gnutls_certificate_verify_peers(session, &purpose, 1, &faults) < 0 || faults != 0 ||
        gnutls_x509_crt_init(&certificate) < 0) {
        return;
    }
    if (gnutls_x509_crt_import(certificate, chain, GNUTLS_X509_FMT_DER) < 0 ||
        gnutls_x509_crt_get_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, 0, name, &room) <
            0 ||
        strlen(name) != room) {
        name[0] = '\0';
    }
    gnutls_x509_crt_deinit(certificate);
}

static bool describe_server(gnutls_x509_crt_t certificate, const char *name)
{
    uint8_t address[sizeof(struct in6_addr)];
    unsigned size = inet_pton(AF_INET, name, address) == 1    ? sizeof(struct in_addr)
                    : inet_pton(AF_INET6, name, address) == 1 ? sizeof(address)
                                                              : 0;
    return gnutls_x509_crt_set_subject_alt_name(
               certificate, size != 0 ? GNUTLS_SAN_IPADDRESS : GNUTLS_SAN_DNSNAME,
               size != 0 ? (const void *)address : name, size != 0 ? size : strlen(name),
               GNUTLS_FSAN_SET) >= 0 &&
           gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0) >= 0;
}

static bool describe(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, const char *name,
                     bool is_authority)
{
    uint8_t serial[SERIAL_SIZE], id[64];
    size_t id_size = sizeof(id);
    time_t now = time(NULL);
    if (gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof(serial)) < 0) {
        return false;
    }
    serial[0] = 1; /* A positive number, without padding. */
    return gnutls_x509_crt_set_version(certificate, 3) >= 0 &&
           gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial)) >= 0 &&
           gnutls_x509_crt_set_key(certificate, key) >= 0 &&
           gnutls_x509_crt_get_key_id(certificate, 0, id, &id_size) >= 0 &&
           gnutls_x509_crt_set_subject_key_id(certificate, id, id_size) >= 0 &&
           gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                         MIN(strlen(name), 64)) >= 0 &&
           gnutls_x509_crt_set_activation_time(certificate, now - DAY_S) >= 0 &&
           gnutls_x509_crt_set_expiration_time(certificate, now + (time_t)LIFETIME_DAYS * DAY_S) >=
               0 &&
           gnutls_x509_crt_set_basic_constraints(certificate, is_authority, -1) >= 0 &&
           gnutls_x509_crt_set_key_usage(certificate, is_authority
                                                          ? GNUTLS_KEY_KEY_CERT_SIGN
                                                          : GNUTLS_KEY_DIGITAL_SIGNATURE) >= 0 &&
           (is_authority || describe_server(certificate, name));
}

static bool sign_with(const struct tls_pair *authority, gnutls_x509_crt_t certificate)
{
    gnutls_x509_crt_t issuer = NULL;
    gnutls_x509_privkey_t key = NULL;
    gnutls_datum_t texts[] = {{authority->certificate.bytes, authority->certificate.size - 1},
                              {authority->key.bytes, authority->key.size - 1}};
    uint8_t id[64];
    size_t id_size = sizeof(id);
    bool is_signed = gnutls_x509_crt_init(&issuer) >= 0 && gnutls_x509_privkey_init(&key) >= 0 &&
                     gnutls_x509_crt_import(issuer, &texts[0], GNUTLS_X509_FMT_PEM) >= 0 &&
                     gnutls_x509_privkey_import(key, &texts[1], GNUTLS_X509_FMT_PEM) >= 0 &&
                     gnutls_x509_crt_get_subject_key_id(issuer, id, &id_size, NULL) >= 0 &&
                     gnutls_x509_crt_set_authority_key_id(certificate, id, id_size) >= 0 &&
                     gnutls_x509_crt_sign2(certificate, issuer, key, GNUTLS_DIG_SHA256, 0) >= 0;
    gnutls_x509_crt_deinit(issuer);
    gnutls_x509_privkey_deinit(key);
    return is_signed;
}

static void take_text(gnutls_datum_t text, struct buffer *out)
{
    buffer_put(out, text.data, text.size);
    buffer_put(out, "", 1);
    gnutls_free(text.data);
}

int tls_make(const struct tls_pair *authority, const char *name, struct tls_pair *pair,
             struct error *error)
{
    gnutls_x509_crt_t certificate = NULL;
    gnutls_x509_privkey_t key = NULL;
    gnutls_datum_t texts[2] = {0};
    bool is_made =
        gnutls_x509_crt_init(&certificate) >= 0 && gnutls_x509_privkey_init(&key) >= 0 &&
        gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                     GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) >= 0 &&
        describe(certificate, key, name, authority == NULL) &&
        (authority != NULL
             ? sign_with(authority, certificate)
             : gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) >= 0) &&
        gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &texts[0]) >= 0 &&
        gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN,
                                          &texts[1]) >= 0;
    take_text(texts[0], &pair->certificate);
    take_text(texts[1], &pair->key);
    gnutls_x509_crt_deinit(certificate);
    gnutls_x509_privkey_deinit(key);
    return is_made ? 0 : error_set(error, -EIO, "cannot make a certificate for %s", name);
}

void tls_pair_close(struct tls_pair *pair)
{
    buffer_close(&pair->certificate);
    buffer_close(&pair->key);
}
